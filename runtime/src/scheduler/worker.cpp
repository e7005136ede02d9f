#include "runtime/src/scheduler/worker.hpp"

#include "runtime/src/fiber/thread_registry.hpp"

namespace weft::detail {

worker::worker(shared_state& shared, std::size_t index)
    : shared_(shared),
      poller_(shared.crew, doorbell_),
      dispatcher_(shared.crew, index, doorbell_, poller_,
                  shared.observer && shared.observer->sees_turns() ? shared.observer : nullptr) {
  const bool is_spare = index >= shared.crew.size();
  dispatcher_.set_on_duty(!is_spare);
  dispatcher_.set_asleep(is_spare);
}

void worker::run() noexcept {
  adopt_thread();
  idle_.begin_busy();
  while (runnable* next = next_to_run()) {
    fiber* resumable = make_resumable(*next);
    if (!resumable) continue;
    // Off duty, a fiber must not switch straight to another, which may not be pinned.
    dispatcher_.is_on_duty() ? dispatcher_.give_turn(*resumable) : dispatcher_.give_one_turn_only(*resumable);
  }
  idle_.end_busy();
  poller_.calls().submit(dispatcher_);
  if (shared_.state.is_frozen()) see_out_lock_holders();
  shared_.state.stay_if_frozen();
  leave_thread();
}

// Null when the runtime is halting, or the spare has retired.
runnable* worker::next_to_run() noexcept {
  if (runnable* deferred = dispatcher_.take_deferred()) return deferred;
  for (;;) {
    if (dispatcher_.chores().are_due()) chores_.run(clock::now());
    if (shared_.state.is_halting()) return nullptr;
    if (wait_at_gate()) continue;
    if (duty_.is_on() != dispatcher_.is_on_duty()) [[unlikely]]
      change_duty();
    if (runnable* next = dispatcher_.is_on_duty() ? dispatcher_.pop() : standby_.next_pinned()) {
      idle_.end_search();
      return next;
    }
    if (dispatcher_.is_on_duty()) {
      if (!poller_.calls().submit(dispatcher_)) idle_.run();
      continue;
    }
    idle_.end_busy();
    standby_.sleep();
    idle_.begin_busy();
    if (duty_.is_retired()) return nullptr;
  }
}

void worker::change_duty() noexcept {
  if (!dispatcher_.is_on_duty()) return standby_.end();
  idle_.end_search();
  standby_.begin();
}

// The process is exiting, and the destructor of a static may want a thread lock that a fiber is parked under. So those
// fibers still get their turns, as threads would. Nobody rings a frozen worker, so it looks every millisecond.
void worker::see_out_lock_holders() noexcept {
  while (dispatcher_.has_parked_under_locks()) {
    chores_.run(clock::now());
    runnable* next = dispatcher_.pop();
    if (wakeups woken; !next) {
      poller_.wait(clock::now() + std::chrono::milliseconds(1), woken);
    } else if (next->started && static_cast<fiber*>(next)->thread_locks != 0) {
      dispatcher_.give_one_turn_only(*dispatcher_.make_resumable(*next));
    }
  }
}

void worker::adopt_thread() noexcept {
  signal_stack_.install();
  thread_registry::add_this_thread();
  dispatcher_.adopt_thread();
  if (!dispatcher_.is_asleep()) return;
  dispatcher_.set_asleep(false);
  shared_.note_awake_worker();
}

void worker::leave_thread() noexcept {
  signal_stack_.remove();
  dispatcher_.leave_thread();
}

bool worker::wait_at_gate() noexcept {
  if (!shared_.gate.is_closed()) [[likely]]
    return false;
  shared_.gate.wait_until_open(at_gate_);
  return true;
}

fiber* worker::make_resumable(runnable& next) noexcept {
  fiber* resumable = dispatcher_.make_resumable(next);
  if (!resumable) shared_.without_stack.add(static_cast<job&>(next), shared_.crew);
  return resumable;
}

void worker::add_stats(worker_stats& into) noexcept {
  into.switches += dispatcher_.turns();
  into.spawned += dispatcher_.spawned();
  into.finished += dispatcher_.finished();
  into.rescues += dispatcher_.rescues();
  into.blocked_calls += dispatcher_.blocked_calls();
  into.queue_depth += dispatcher_.queue_depth();
  into.timers += dispatcher_.timers().size();
  idle_.add_stats(into);
}

}  // namespace weft::detail
