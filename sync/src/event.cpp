#include <weft/event.hpp>

#include "runtime/src/wait/waiter.hpp"

namespace weft {

using namespace detail;

void event::set() noexcept {
  wakeups woken;
  // Whoever sees the flag may destroy the event at once, and the destructor waits for this lock.
  const std::lock_guard guard(lock_);
  set_.store(true, release);
  waiters_.claim_all(woken);
}

result<void> event::wait() noexcept {
  fiber& self = enter_wait();
  if (const std::errc reason = pending_interrupt(self); reason != std::errc{}) return reason;
  if (is_set()) return {};
  std::unique_lock guard(lock_);
  if (is_set()) return {};
  wait_link link;
  return waiter(self, {"event", this}, interruptible).wait_in(waiters_, link, guard).status();
}

}  // namespace weft
