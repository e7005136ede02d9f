#include <stdexcept>
#include <string>
#include <weft/semaphore.hpp>

#include "runtime/src/wait/waiter.hpp"

namespace weft {

using namespace detail;

semaphore::semaphore(std::ptrdiff_t permits) : available_(permits) {
  if (permits < 0)
    throw std::invalid_argument("weft: a semaphore can't have " + std::to_string(permits) +
                                " permits: expected 0 or more");
}

result<semaphore::permit> semaphore::acquire() noexcept {
  fiber& self = enter_wait();
  if (const std::errc reason = pending_interrupt(self); reason != std::errc{}) return reason;
  std::unique_lock guard(lock_);
  if (take()) return permit(this);
  wait_link link;
  const wait_outcome outcome = waiter(self, {"semaphore", this}, interruptible).wait_in(waiters_, link, guard);
  if (outcome.interrupted()) return outcome.interrupt;
  return permit(this);
}

result<semaphore::permit> semaphore::try_acquire() noexcept {
  const std::lock_guard guard(lock_);
  if (!take()) return errc::would_block;
  return permit(this);
}

std::ptrdiff_t semaphore::available() const noexcept {
  const std::lock_guard guard(lock_);
  return available_;
}

void semaphore::take_back() noexcept {
  wakeups woken;
  const std::lock_guard guard(lock_);
  if (waiters_.empty() || !waiters_.claim_first(woken)) ++available_;
}

}  // namespace weft
