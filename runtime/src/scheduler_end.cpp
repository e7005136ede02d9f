// The ways that a runtime ends: drained by its destructor, frozen by the exit of the process, or abandoned.
#include <mutex>
#include <weft/detail/misuse.hpp>

#include "runtime/src/scheduler.hpp"
#include "runtime/src/waiter.hpp"

namespace weft::detail {

void scheduler::drain() noexcept {
  if (const worker* here = current_fiber().host; here && &here->pool() == this)
    misuse("a runtime was destroyed by one of its own fibers, which it would wait for");
  cancel_all();
  constexpr auto patience = std::chrono::seconds(5);
  if (wait_until_drained(clock::now() + patience)) return;
  name_holdouts();
  wait_until_drained(never);
}

void scheduler::cancel_all() noexcept {
  stopping_.exchange(true, seq_cst);
  pending_stops stops;
  wakeups woken;
  fibers_.for_each([&](fiber& each) { each.cancel(std::errc::operation_canceled, woken, stops); });
}

// The worker on which the last fiber ends fences before it sleeps, as does this. So one of them sees no fiber left.
bool scheduler::wait_until_drained(clock::time_point limit) noexcept {
  std::unique_lock guard(drain_lock_);
  full_fence();
  if (live_fibers() == 0) return true;
  wait_link link;
  waiter wait(current_fiber(), {"the end of a runtime", &handle_}, uninterruptible, limit);
  return wait.wait_in(drain_waiters_, link, guard).claimed;
}

void scheduler::report_if_drained() noexcept {
  if (!stopping() || live_fibers() != 0) return;
  wakeups woken;
  const std::lock_guard guard(drain_lock_);
  drain_waiters_.claim_all(woken);
}

void scheduler::name_holdouts() noexcept {
  constexpr std::size_t most_named = 20;
  (message() << "a runtime is ending, and still waits for " << live_fibers() << " cancelled fiber(s):").log();
  std::size_t named = 0;
  fibers_.for_each([&](const fiber& each) {
    if (each.id() == 0 || named++ >= most_named) return;
    const char* action = each.waiting_for.load(relaxed);
    const std::lock_guard guard(each.extras_lock);
    (message() << "  " << each << (action ? ", waiting in " : ", running") << (action ? action : "")).log();
  });
  if (named > most_named) (message() << "  and " << named - most_named << " more").log();
}

void scheduler::abandon() noexcept {
  shut_down(state::frozen);
  for (const auto& each : workers_) each->events().close();
}

void scheduler::freeze() noexcept {
  auto expected = state::running;
  if (inherited() || !state_.compare_exchange_strong(expected, state::frozen, seq_cst)) return;
  for (const auto& each : workers_) each->demand_attention();
  blocking_->freeze();
  // A worker that is stuck in a fiber must not hold up the exit.
  const clock::time_point limit = clock::now() + std::chrono::milliseconds(100);
  const worker* here = current_fiber().host;
  const std::size_t others = size() - (here && &here->pool() == this ? 1 : 0);
  for (backoff delay; frozen_workers_.load(acquire) < others && clock::now() < limit;) delay.pause();
  diagnostics_.freeze(limit);
}

void scheduler::freeze_if_exiting() noexcept {
  if (state_.load(relaxed) != state::frozen) return;
  // Release: what its fibers did comes before the destructors of statics.
  frozen_workers_.fetch_add(1, release);
  for (;;) pause();
}

}  // namespace weft::detail
