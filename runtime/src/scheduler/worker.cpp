#include "runtime/src/scheduler/worker.hpp"

#include "runtime/src/fiber/thread_registry.hpp"

namespace weft::detail {

worker::worker(shared_state& shared, std::size_t index)
    : shared_(shared),
      poller_(shared.crew, doorbell_),
      dispatcher_(shared.crew, index, doorbell_, poller_,
                  shared.observer && shared.observer->sees_turns() ? shared.observer : nullptr) {
  shared.crew.add(dispatcher_);
}

void worker::run() noexcept {
  adopt_thread();
  idle_.begin_busy();
  while (runnable* next = next_to_run())
    if (fiber* resumable = make_resumable(*next)) dispatcher_.give_turn(*resumable);
  shared_.state.stay_if_frozen();
  leave_thread();
}

// Null when the runtime is halting.
runnable* worker::next_to_run() noexcept {
  if (runnable* deferred = dispatcher_.take_deferred()) return deferred;
  for (;;) {
    if (dispatcher_.chores().are_due()) chores_.run(clock::now());
    if (shared_.state.is_halting()) return nullptr;
    if (wait_at_gate()) continue;
    if (runnable* next = dispatcher_.ready().pop()) {
      idle_.end_search();
      return next;
    }
    idle_.run();
  }
}

void worker::adopt_thread() noexcept {
  signal_stack_.install();
  thread_registry::add_this_thread();
  dispatcher_.adopt_thread();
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

worker_stats worker::stats() noexcept {
  worker_stats all{.switches = dispatcher_.turns(),
                   .spawned = dispatcher_.spawned(),
                   .finished = dispatcher_.finished(),
                   .rescues = rescue_.count(),
                   .blocked_calls = dispatcher_.blocked_calls(),
                   .queue_depth = dispatcher_.queue_depth(),
                   .timers = dispatcher_.timers().size()};
  idle_.add_stats(all);
  return all;
}

void worker::close_descriptors() noexcept {
  poller_.close();
  doorbell_.close();
}

}  // namespace weft::detail
