#include <weft/condition_variable.hpp>

#include "runtime/src/base/clock.hpp"
#include "runtime/src/wait/waiter.hpp"

namespace weft {

using namespace detail;

void condition_variable::notify_one() noexcept {
  wakeups woken;
  const std::lock_guard guard(lock_);
  waiters_.claim_first(woken);
}

void condition_variable::notify_all() noexcept {
  wakeups woken;
  const std::lock_guard guard(lock_);
  waiters_.claim_all(woken);
}

// The user's lock is given up only once the wait is open, so whoever takes it next finds the waiter.
result<bool> condition_variable::unlock_and_wait(void (*unlock)(void*), void* held, clock::time_point limit,
                                                 bool can_interrupt) noexcept {
  if (has_passed(limit)) {
    unlock(held);
    return false;
  }
  wait_link link;
  waiter wait(current_fiber(), {"condition variable", this}, can_interrupt, limit);
  {
    const std::lock_guard guard(lock_);
    wait.join(waiters_, link);
    wait.open();
  }
  unlock(held);
  const wait_outcome outcome = wait.park();
  wait.leave(link, lock_);
  if (outcome.interrupted()) return outcome.interrupt;
  return outcome.claimed;
}

result<void> condition_variable::interrupt_of_caller() noexcept {
  return wait_outcome{.interrupt = pending_interrupt(current_fiber())}.status();
}

}  // namespace weft
