#include <mutex>
#include <weft/await.hpp>

#include "sync/src/select_steps.hpp"

namespace weft::detail {

// The source lives while `lock_` is held and the coroutine isn't abandoned. Once the fiber is in the source's list, the
// source may go as under any waiter.
bool suspension::await(select_case& source) {
  wakeups nobody;
  spent_element nothing;
  std::unique_lock guard(lock_);
  if (is_abandoned_) return false;
  wait_seat seat = seat_for(source);
  std::unique_lock source_guard(*seat.lock);
  if (complete(source, nobody, nothing)) return true;

  wait_link own;
  waiter wait(current_fiber(), {"co_await", source.object}, interruptible);
  wait.join(*seat.list, seat.link);
  wait.join(fiber_, own);
  wait.open();
  source_guard.unlock();
  guard.unlock();
  wait.park();
  wait.leave(seat.link, *seat.lock);
  wait.leave(own, lock_);
  guard.lock();
  return !is_abandoned_;
}

void suspension::abandon() noexcept {
  wakeups woken;
  const std::lock_guard guard(lock_);
  is_abandoned_ = true;
  fiber_.claim_all(woken);
}

}  // namespace weft::detail
