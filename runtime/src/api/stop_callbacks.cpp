#include "runtime/src/api/stop_callbacks.hpp"

#include <mutex>

#include "runtime/src/base/backoff.hpp"
#include "runtime/src/scheduler/scheduler.hpp"
#include "runtime/src/wait/waiter.hpp"

namespace weft::detail {
namespace {

class callbacks_on_other_thread {
 public:
  callbacks_on_other_thread(pending_stops& stops, shared_state& runtime) noexcept : stops_(stops), runtime_(runtime) {}
  ~callbacks_on_other_thread() { canceller_.retire(lock_); }

  void run() noexcept {
    plain_thread& self = as_thread(current_fiber());
    self.runtime = &runtime_;
    set_runner(&self);
    pending_stops().take(stops_);
    self.destroy_locals();
    self.runtime = nullptr;
    wakeups woken;
    const std::lock_guard guard(lock_);
    has_ended_ = true;
    canceller_.claim_all(woken);
  }

  // A cancel is no switch unless a callback waits, so until then the canceller keeps its worker.
  void await(wakeups& cancelled) noexcept {
    std::unique_lock guard(lock_);
    for (backoff delay; !has_ended_ && !seems_to_wait(); guard.lock()) {
      guard.unlock();
      delay.pause();
    }
    guard.unlock();
    cancelled.deliver();
    guard.lock();
    wait_link link;
    if (!has_ended_) waiter(current_fiber(), {"stop callbacks"}, uninterruptible).wait_in(canceller_, link, guard);
  }

 private:
  void set_runner(const fiber* runner) noexcept {
    const std::lock_guard guard(lock_);
    runner_ = runner;
    started_at_ = clock::now();
  }

  // It may also be blocked in a way that weft doesn't see.
  bool seems_to_wait() const noexcept {
    return runner_ && (runner_->word.is_asleep() || clock::now() - started_at_ > std::chrono::milliseconds(100));
  }

  pending_stops& stops_;
  shared_state& runtime_;
  spin_lock lock_;
  const fiber* runner_ = nullptr;
  clock::time_point started_at_;
  bool has_ended_ = false;
  wait_list canceller_;
};

}  // namespace

// They are left to the destructor of `stops` in a simulation, without a thread, and under a thread lock, which may be a
// recursive one that they take too.
void run_stop_callbacks(pending_stops& stops, wakeups& cancelled) noexcept {
  const dispatcher* here = current_dispatcher();
  if (stops.empty() || !here || scheduler_of(here->shared()).is_simulated() || current_fiber().thread_locks != 0)
    return;
  callbacks_on_other_thread callbacks(stops, here->shared());
  thread_cache::launch start{[&callbacks] { callbacks.run(); }};
  if (scheduler_of(here->shared()).own_threads().try_start(start) == 0) callbacks.await(cancelled);
}

void cancel_every_fiber(shared_state& runtime) noexcept {
  pending_stops stops;
  wakeups woken;
  runtime.cancel_all(woken, stops);
  run_stop_callbacks(stops, woken);
}

}  // namespace weft::detail
