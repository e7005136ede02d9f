// The counter reaches zero only under the lock, and wait() reads it only under the lock. So when a wait returns, the
// last done() has finished with the group.
#include <mutex>
#include <weft/detail/misuse.hpp>
#include <weft/wait_group.hpp>

#include "runtime/src/wait/waiter.hpp"

namespace weft {

using namespace detail;

void wait_group::add(std::ptrdiff_t count) noexcept {
  if (count >= 0) {
    count_.fetch_add(count, relaxed);
    return;
  }
  note_interrupts_of_caller();
  // Release: pairs with the acquire below and in wait(), so a waiter sees what every member did.
  for (std::ptrdiff_t seen = count_.load(relaxed); seen + count > 0;)
    if (count_.compare_exchange_weak(seen, seen + count, release, relaxed)) return;

  wakeups woken;
  const std::lock_guard guard(lock_);
  const std::ptrdiff_t left = count_.fetch_add(count, acq_rel) + count;
  if (left < 0) misuse("a wait_group's counter went negative: done() was called more often than add()");
  if (left == 0) claim_joiners(waiters_, latest_interrupt_, woken);
}

void wait_group::note_interrupts_of_caller() noexcept {
  if (const fiber* self = current_fiber_if_any()) leave_interrupt_for_joiners(*self, latest_interrupt_);
}

void wait_group::wait() noexcept {
  fiber& self = enter_wait();
  std::unique_lock guard(lock_);
  if (count_.load(acquire) == 0) return take_on_interrupt(self, latest_interrupt_.load(relaxed));
  wait_link link;
  waiter(self, {"wait group", this}, uninterruptible).wait_in(waiters_, link, guard);
}

}  // namespace weft
