#include "runtime/src/scheduler/chores.hpp"

#include "runtime/src/poll/poller.hpp"

namespace weft::detail {

void chores::run(clock::time_point now) noexcept {
  const bool has_given_turns = own_.chores().measure(now) != 0;
  own_.events().calls().submit_if_ripe(own_, now);
  own_.admit_from_outside();
  wakeups woken;
  if (now >= next_poll_) {
    next_poll_ = now + chore_clock::poll_period;
    own_.events().poll(woken);
    own_.idle_fibers().shed_surplus();
    own_.idle_fibers().sweep_if_due(now);
    if (own_.is_on_duty()) shared_.without_stack.retry(own_);
    if (own_.is_on_duty() && has_given_turns) even_out_priorities();
  } else if (own_.has_preempted_background()) {
    own_.events().poll(woken);
  }
  own_.fire_timers(now, woken);
  woken.deliver();
  if (has_given_turns) own_.end_slice();
}

void chores::even_out_priorities() noexcept {
  const auto peers = shared_.crew.active();
  dispatcher& peer = *peers[++last_peer_ % peers.size()];
  // A worker that looked while they were in neither queue may have gone to sleep.
  if (&peer != &own_ && own_.ready().steal_missing_priorities(peer.ready()) != 0) own_.offer_work();
}

}  // namespace weft::detail
