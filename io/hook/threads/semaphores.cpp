// The count stays in libc's object. Fibers wait in the table of conditions, and take their turns as they do at a lock.
#include <algorithm>

#include "io/hook/base/real_calls.hpp"
#include "io/hook/threads/attribute_bits.hpp"
#include "io/hook/threads/conditions.hpp"
#include "io/hook/threads/lock_contender.hpp"
#include "io/hook/threads/other_thread.hpp"
#include "runtime/src/base/per_thread.hpp"

namespace weft::detail {

/// The last fiber of this thread that was woken for a unit. If it posts that unit back, the semaphore serves as a lock.
struct woken_taker {
  const sem_t* semaphore = nullptr;
  const fiber* self = nullptr;

  bool operator==(const woken_taker&) const = default;
};
WEFT_PER_THREAD(last_taker, woken_taker);

namespace {

bool is_process_shared(const sem_t* semaphore) noexcept {
  static const auto bits = [] {
    sem_t with{}, without{};
    sem_init(&with, 1, 0);
    sem_init(&without, 0, 0);
    return attribute_bits(with, without);
  }();
  return bits.are_set_in(semaphore);
}

bool try_semaphore(sem_t* semaphore) noexcept {
  const int callers_errno = errno;
  const bool has_taken = sem_trywait(semaphore) == 0;
  errno = callers_errno;
  return has_taken;
}

class semaphore_contender final : public lock_contender {
 public:
  semaphore_contender(call_site site, sem_t* semaphore, const libc_deadline& limit) noexcept
      : lock_contender(table_of_conditions()[semaphore], semaphore, role::waiter),
        site_(site),
        semaphore_(semaphore),
        limit_(limit) {}

 private:
  int try_lock() noexcept override { return try_semaphore(semaphore_) ? 0 : EBUSY; }
  int block_for_a_slice() override { return EBUSY; }
  bool may_park() noexcept override { return true; }
  bool is_out_of_time() noexcept override { return limit_.has_come(); }
  bool holds_it_already() noexcept override { return false; }
  bool holder_waits() noexcept override { return true; }
  // Waking another now would be in vain wherever one side only posts and the other only waits.
  void widen_line() noexcept override { last_taker() = {semaphore_, current_fiber_if_any()}; }
  void park(wait_bucket::entry& place) noexcept override {
    const parking_scope parked;
    place.park({.action = site_.name, .object = semaphore_, .ends_by = wait_end::outside}, limit_.on_wefts_clock());
  }

  const call_site site_;
  sem_t* const semaphore_;
  const libc_deadline& limit_;
};

int wait_for_semaphore(call_site site, sem_t* semaphore, const libc_deadline& limit, auto libcs_own) {
  if (!limit.is_valid()) return libcs_own();
  if (!is_hooked()) return block_thread(site, libcs_own);
  const bool is_shared = is_process_shared(semaphore), may_queue = !is_shared && may_park(site);
  const bool is_next = !may_queue || !table_of_conditions()[semaphore].has({semaphore, role::overdue});
  if (is_next && try_semaphore(semaphore)) return 0;
  if (is_shared) return wait_on_other_thread(site, libcs_own);
  if (!may_queue || !start_signal_relay()) return block_thread(site, libcs_own);

  if (const int failure = semaphore_contender(site, semaphore, limit).take()) return errno = failure, -1;
  // Others may have queued behind this one although there was enough for them.
  int left = 0;
  sem_getvalue(semaphore, &left);
  for (int woken = 0; woken < std::min(left, 2); ++woken) wake_at(semaphore, wakes::one);
  return 0;
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK int sem_wait(sem_t* semaphore) {
  return wait_for_semaphore(WEFT_SITE, semaphore, {}, [&] { return real::sem_wait(semaphore); });
}

WEFT_HOOK int sem_timedwait(sem_t* semaphore, const timespec* until) {
  return wait_for_semaphore(WEFT_SITE, semaphore, {CLOCK_REALTIME, until},
                            [&] { return real::sem_timedwait(semaphore, until); });
}

WEFT_HOOK int sem_clockwait(sem_t* semaphore, clockid_t source, const timespec* until) {
  return wait_for_semaphore(WEFT_SITE, semaphore, {source, until},
                            [&] { return real::sem_clockwait(semaphore, source, until); });
}

WEFT_HOOK int sem_post(sem_t* semaphore) noexcept {
  const int outcome = real::sem_post(semaphore);
  // Pairs with the fence of a waiter that has taken its place.
  full_fence();
  if (!may_have_waiters_at(semaphore)) return outcome;
  wake_at(semaphore, wakes::one);
  if (last_taker() == woken_taker{semaphore, current_fiber_if_any()}) last_taker() = {}, wake_at(semaphore, wakes::one);
  return outcome;
}
