#include "runtime/src/scheduler/standby.hpp"

#include <algorithm>

#include "runtime/src/fiber/thread_registry.hpp"
#include "runtime/src/poll/poller.hpp"

namespace weft::detail {

void standby::begin() noexcept {
  own_.set_on_duty(false);
  shared_.crew.idle().leave();
  own_.idle_fibers().shed_all();
  retire_at_ = clock::now() + time_before_retiring;
}

void standby::end() noexcept {
  own_.set_on_duty(true);
  shared_.crew.idle().join();
}

runnable* standby::next_pinned() noexcept {
  if (own_.give_up_ready_fibers()) shared_.crew.call_searcher();
  return own_.ready().pop();
}

void standby::sleep() noexcept {
  wakeups woken;
  own_.idle_fibers().shed_all();
  own_.set_asleep(true);
  // Pairs with the fences in dispatcher::call_to_inbox() and drain::wait_until().
  full_fence();
  shared_.drain.report_if_done();
  const bool may_retire = !own_.has_pinned_fibers();
  if (may_retire && clock::now() >= retire_at_ && duty_.retire()) {
    if (own_.idle_fibers().give_up_sweeping()) shared_.crew.call_searcher();
    return;
  }

  if (!own_.has_inbox_items() && !duty_.is_on() && !shared_.wants_attention()) {
    thread_registry::fall_asleep();
    own_.events().wait(
        std::min({own_.timers().earliest(), own_.idle_fibers().next_sweep(), may_retire ? retire_at_ : never}), woken);
    thread_registry::wake_up();
  }
  own_.set_asleep(false);
  shared_.note_awake_worker();
  own_.idle_fibers().sweep_if_due(clock::now());
  own_.chores().make_due();
}

}  // namespace weft::detail
