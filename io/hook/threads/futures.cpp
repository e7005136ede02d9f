// std::future waits in two functions of libstdc++, and is woken in a third. They are written out, because with
// -static-libstdc++ these take the place of the only other copy.
#include <linux/futex.h>

#include <climits>
#include <future>

#include "io/hook/base/libc_time.hpp"
#include "io/hook/base/parking.hpp"
#include "io/hook/threads/conditions.hpp"
#include "runtime/src/base/system_call.hpp"

namespace weft::detail {

namespace {

/// Waits while `word` is `seen`, or less. Returns false if the time has come.
bool wait_for_future(call_site site, unsigned* word, unsigned seen, const libc_deadline& limit) {
  if (limit.has_come()) return false;
  auto park = [&] {
    const wait_reason reason{.action = site.name, .object = word, .ends_by = prepare_wait_for_condition()};
    const parking_scope parked;
    wait_bucket::entry place(table_of_conditions()[word], {word, role::waiter});
    return __atomic_load_n(word, __ATOMIC_RELAXED) != seen || place.park(reason, limit.on_wefts_clock()) ||
           !limit.has_come();
  };
  return park_or_block(site, park, [&] {
    const int operation = FUTEX_WAIT_BITSET | (limit.source == CLOCK_REALTIME ? FUTEX_CLOCK_REALTIME : 0);
    return system_call(SYS_futex, word, operation, seen, limit.when, nullptr, FUTEX_BITSET_MATCH_ANY) != -ETIMEDOUT;
  });
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

bool std::__atomic_futex_unsigned_base::_M_futex_wait_until(unsigned* word, unsigned seen, bool is_timed,
                                                            chrono::seconds whole, chrono::nanoseconds rest) {
  const timespec until{whole.count(), rest.count()};
  return wait_for_future({"std::future", __builtin_return_address(0)}, word, seen,
                         {CLOCK_REALTIME, is_timed ? &until : nullptr});
}

bool std::__atomic_futex_unsigned_base::_M_futex_wait_until_steady(unsigned* word, unsigned seen, bool is_timed,
                                                                   chrono::seconds whole, chrono::nanoseconds rest) {
  const timespec until{whole.count(), rest.count()};
  return wait_for_future({"std::future", __builtin_return_address(0)}, word, seen,
                         {CLOCK_MONOTONIC, is_timed ? &until : nullptr});
}

void std::__atomic_futex_unsigned_base::_M_futex_notify_all(unsigned* word) {
  system_call(SYS_futex, word, FUTEX_WAKE, INT_MAX);
  // Pairs with the fence of a waiter that has taken its place.
  full_fence();
  if (may_have_waiters_at(word)) wake_at(word, wakes::all);
}
