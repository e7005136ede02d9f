// The loop of the one worker of a simulation. Every turn comes back here, and whatever it made ready joins the draw.
#include "runtime/src/scheduler.hpp"
#include "runtime/src/simulation.hpp"
#include "runtime/src/worker.hpp"

namespace weft::detail {

// Null when nothing can run any more.
runnable* worker::next_simulated() noexcept {
  constexpr std::uint64_t turns_between_polls = 256;  // for a fiber that yields until another's I/O is done
  for (bool looks_outside = pace_.turns() % turns_between_polls == 0;; looks_outside = true) {
    if (pool_.gate().is_closed()) pool_.gate().wait_until_open(at_gate_);
    cache_.shed_surplus();
    {
      wakeups woken;
      fire_timers(simulation_->now, woken);
      if (looks_outside) poller_.poll(woken), admit_from_outside(), retry_starved();
    }
    while (runnable* item = ready_.pop()) simulation_->add_ready(*item);
    if (runnable* next = simulation_->pick()) return next;
    if (looks_outside && !let_time_pass()) return nullptr;
  }
}

// Returns false if there is nothing to wait for.
bool worker::let_time_pass() noexcept {
  const clock::time_point due = timers_.earliest();
  const bool has_begun = pace_.turns() != 0;
  if (has_begun && self_ending_waits() < outside_wait) {
    if (due == never) return false;
  } else if (pool_.halting()) {
    return false;  // the first fiber could not be spawned
  } else if (!await_outside(due)) {
    return true;
  }
  simulation_->now = due;
  simulation_->waited_for_real = {};
  return true;
}

// The kernel and the blocking pool take real time, so a timer fires only once they have had as long as it gives them.
// Returns whether they have.
bool worker::await_outside(clock::time_point due) noexcept {
  clock::duration& waited = simulation_->waited_for_real;
  wakeups woken;
  asleep_.store(true, relaxed);
  pool_.idle().fall_asleep(index_, false);
  if (pool_.shared().empty() && !has_mail()) {
    const auto start = std::chrono::steady_clock::now();
    poller_.wait(due == never ? never : due - waited, woken);
    waited += std::chrono::steady_clock::now() - start;
  }
  asleep_.store(false, relaxed);
  if (pool_.idle().wake_up(index_).searching) pool_.idle().stop_search();
  return due != never && woken.empty() && pool_.shared().empty() && !has_mail() && waited >= due - simulation_->now;
}

}  // namespace weft::detail
