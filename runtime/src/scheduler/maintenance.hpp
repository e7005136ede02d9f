#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <weft/clock.hpp>

#include "runtime/src/poll/io_dispatcher.hpp"
#include "runtime/src/scheduler/activity.hpp"
#include "runtime/src/scheduler/runtime_state.hpp"

namespace weft::detail {

/// What a worker does at each tick: it makes its batch of socket calls, takes in work from outside, fires timers and
/// ends the time slice. Once in each poll period it also polls its sockets, sheds idle stacks and evens out priorities
/// with a peer.
class maintenance {
 public:
  maintenance(io_dispatcher& own, runtime_state& runtime, const activity& own_activity) noexcept
      : own_(own), runtime_(runtime), activity_(own_activity), last_peer_(own.index()), last_stuck_(own.index()) {}

  void tick(clock::time_point now) noexcept {
    const bool has_given_turns = own_.ticks().measure(now);
    own_.events().calls().submit_if_ripe(own_, now);
    take_outside_work();
    wakeups woken;
    if (now >= next_poll_) {
      next_poll_ = now + tuning::poll_period;
      own_.events().poll(woken);
      own_.idle_fibers().shed_surplus();
      own_.idle_fibers().sweep_if_due(now);
      if (activity_.get() == activity::active) {
        runtime_.without_stack.retry(own_);
        if (has_given_turns) even_out_priorities();
      }
    } else if (own_.has_preempted_background()) {
      own_.events().poll(woken);
    }
    own_.fire_timers(now, woken);
    woken.deliver();
    own_.end_slice(has_given_turns);
  }

  /// Takes from the injection queue, and from a peer that is stuck.
  /// It takes only as many as it runs between two ticks. So a backlog of slow fibers stays in order, and in one place,
  /// where queue_delay() can see it.
  void take_outside_work() noexcept {
    const std::size_t priorities = activity_.priorities();
    if (priorities == 0) return;
    const std::size_t taken = take_from_stuck(priorities) + take_injected(priorities);
    // A worker that looked while they were in neither queue may have gone to sleep.
    if (taken != 0 && own_.queue().size() > 1) own_.offer_work();
  }

  /// Whether a timer or a poll is due.
  bool is_pressing(clock::time_point now) const noexcept {
    return now >= std::min(next_poll_, own_.timers().earliest());
  }
  void poll_next_at(clock::time_point when) noexcept { next_poll_ = when; }

 private:
  std::size_t take_injected(std::size_t priorities) noexcept {
    injection_queue& injected = runtime_.injected();
    if (injected.empty()) return 0;
    std::size_t count = 0;
    for (std::size_t priority = 0; priority < priorities; ++priority) {
      // A backlog here gets one job for each that has left it. So a flood stays where each producer has its turn.
      const fifo_queue& jobs = own_.queue().level(priority).jobs;
      auto& [last_producer, departures] = injections_[priority];
      const std::uint32_t before = std::exchange(departures, jobs.departures()), left = departures - before;
      const std::size_t room = jobs.size() < tuning::ring_size ? SIZE_MAX : left;
      runnable_list taken = injected.take(priority, std::min(own_.ticks().turns_per_tick(), room), last_producer);
      count += taken.size();
      while (runnable* job = taken.pop()) own_.ready().push_job(*job);
    }
    if (!injected.empty()) runtime_.call_searcher();
    return count;
  }

  std::size_t take_from_stuck(std::size_t priorities) noexcept {
    std::size_t count = 0;
    auto takes_from = [&](std::size_t index) {
      if (index == own_.index()) return false;
      const worker_handle& victim = runtime_[last_stuck_ = index];
      if (!victim.queue().has_surplus()) return runtime_.stuck().remove(index), false;  // the watcher may mark it again
      // A fiber moves only if it would wait here for less than it has there. Otherwise workers whose turns are all long
      // would pass fibers back and forth, each time to the back of a queue.
      const auto longest = static_cast<std::size_t>(victim.stuck_for() / own_.ticks().turn_length()) + 1;
      count = own_.ready().steal_from_stuck(victim.queue(), priorities, own_.ticks().turns_per_tick(), longest);
      return count != 0;
    };
    if (runtime_.stuck().any_from(last_stuck_ + 1, runtime_.live().size(), takes_from)) own_.counters().rescues.add();
    return count;
  }

  void even_out_priorities() noexcept {
    const auto peers = runtime_.live();
    const worker_handle& peer = *peers[++last_peer_ % peers.size()];
    if (&peer != &own_ && own_.ready().steal_missing_priorities(peer.queue()) != 0) own_.offer_work();
  }

  io_dispatcher& own_;
  runtime_state& runtime_;
  const activity& activity_;
  clock::time_point next_poll_;
  // Where it last looked, so that it goes round them all.
  std::size_t last_peer_, last_stuck_;
  std::array<std::pair<std::size_t, std::uint32_t>, priority_count> injections_{};
};

}  // namespace weft::detail
