#include "runtime/src/scheduler/rescue.hpp"

#include "runtime/src/dispatch/dispatcher.hpp"
#include "runtime/src/poll/poller.hpp"

namespace weft::detail {

void rescue(dispatcher& stuck, clock::time_point now) noexcept {
  crew& workers = stuck.crew();
  wakeups woken;
  stuck.fire_timers(now, woken);
  stuck.events().poll_for_owner(woken);
  const bool has_ready = workers.has_thieves() && stuck.has_movable_ready();
  if (!has_ready && woken.empty()) return;
  workers.count_rescue();
  if (has_ready && stuck.give_up_ready_fibers()) workers.call_searcher();
}

void rescue_calls(dispatcher& stuck) noexcept {
  wakeups woken;
  stuck.events().calls().make_for_stuck_owner(woken);
}

void rescue_from_retired(dispatcher& retired) noexcept {
  wakeups woken;
  retired.fire_timers(never - clock::duration(1), woken);
  retired.events().evict_all();
}

}  // namespace weft::detail
