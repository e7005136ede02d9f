#include "runtime/src/scheduler/chores.hpp"

#include "runtime/src/poll/poller.hpp"

namespace weft::detail {

void chores::run(clock::time_point now) noexcept {
  const std::uint64_t turns = own_.chores().measure(now);
  own_.admit_from_outside();
  wakeups woken;
  if (now >= next_poll_) {
    next_poll_ = now + chore_clock::poll_period;
    own_.events().poll(woken);
    own_.ready().admit_oldest();
    shared_.without_stack.retry(own_);
    own_.idle_fibers().shed_surplus();
    own_.idle_fibers().sweep_if_due(now);
    // While any worker sleeps, the watcher does this.
    if (shared_.crew.size() > 1 && !shared_.crew.idle().any_asleep()) rescue_.check_next_peer(now, woken);
  }
  own_.fire_timers(now, woken);
  // Spawns get half the turns, less those that sockets and timers have just asked for, which have deadlines to keep.
  own_.ready().admit_newest(1 + turns / 2 - std::min<std::uint64_t>(turns / 2, woken.size()));
}

}  // namespace weft::detail
