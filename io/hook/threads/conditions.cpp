#include "io/hook/threads/conditions.hpp"

#include <exception>

#include "io/hook/base/signals.hpp"
#include "runtime/src/api/hook_support.hpp"
#include "runtime/src/base/futex.hpp"

namespace weft::detail {

namespace {

struct signal_relay {
  atomic<std::uint32_t> started_after_forks{UINT32_MAX};
  atomic<std::uint32_t> requests{0};
  std::array<atomic<bool>, 1 << wait_table::bits> is_wanted{};  // for each bucket. A needless wake-up does no harm

  bool is_running() const noexcept { return started_after_forks.load(acquire) == fork_count(); }
};
constinit signal_relay relay;

[[noreturn]] void relay_wake_ups() {
  for (;;) {
    const std::uint32_t seen = relay.requests.load(acquire);
    for (std::size_t index = 0; index < relay.is_wanted.size(); ++index)
      if (relay.is_wanted[index].exchange(false, acquire)) table_of_conditions().buckets[index].wake_everyone();
    futex_wait(relay.requests, seen, never);
  }
}

}  // namespace

// Two that race may both start one, which does no harm.
bool start_signal_relay() noexcept try {
  if (relay.is_running()) return true;
  start_background_thread("weft-relay", relay_wake_ups);
  relay.started_after_forks.store(fork_count(), release);
  return true;
} catch (const std::exception&) {
  return false;
}

// POSIX doesn't let a handler signal a condition variable, but programs do, and no deadlock may be reported for them.
wait_end prepare_wait_for_condition() noexcept {
  // A simulation knows of no thread but its own.
  if (!has_signal_handlers()) return is_simulated(current_fiber()) ? wait_end::outside : wait_end::other_code;
  start_signal_relay();
  return wait_end::outside;
}

void wake_at(const void* address, wakes how_many) noexcept {
  if (is_in_signal_handler() && relay.is_running()) {
    relay.is_wanted[wait_table::index_of(address)].store(true, release);
    relay.requests.fetch_add(1, release);
    return futex_wake_all(&relay.requests);
  }
  wait_bucket& bucket = table_of_conditions()[address];
  how_many == wakes::one ? bucket.wake_next(address) : bucket.wake_all(address);
}

}  // namespace weft::detail
