#include <mutex>
#include <weft/offload.hpp>
#include <weft/shield.hpp>

#include "runtime/src/api/stop_callbacks.hpp"
#include "runtime/src/fiber/fiber.hpp"
#include "runtime/src/wait/interrupts.hpp"

namespace weft::detail {
namespace {

constexpr const char* offloading = "offloaded call";

// On a busy runtime, an interrupted task may get its turn to leave the queue only after a thread has come free.
struct call_unless_interrupted final : blocking_job {
  call_unless_interrupted(blocking_job& inner, offload_caller& from) noexcept : work(inner), caller(from) {}

  void run() noexcept override {
    const std::errc reason = interrupt();
    reason == std::errc{} ? work.run() : void(status = reason);
  }

  std::errc interrupt() const noexcept {
    if (const std::errc reason = caller.cancel_reason(task); reason != std::errc{}) return reason;
    if (!task.inherited_deadline || is_simulated) return {};
    const clock::time_point now = clock::now();
    task.inherited_deadline->ask_other_clocks();
    return task.inherited_deadline->earliest() <= now ? std::errc::timed_out : std::errc{};
  }

  blocking_job& work;
  offload_caller& caller;
  const fiber& task = current_fiber();
  const bool is_simulated = is_time_simulated();  // the pool's threads have the real time
  result<void> status;
};

}  // namespace

offload_caller::offload_caller()
    : waiting_(&current_fiber()), is_shielded_(!interrupt_sources_of(*waiting_).can_cancel) {
  if (is_shielded_) stop_ = unrequested_stop_.emplace_front();
}

void offload_caller::leave() noexcept {
  {
    const std::lock_guard guard(lock_);
    waiting_ = nullptr;
    if (queue_limit_) queue_limit_->reset(clock::time_point());
  }
  pending_stops stops;
  stops.take(unrequested_stop_);
  wakeups nobody;
  run_stop_callbacks(stops, nobody);
}

std::stop_token offload_caller::stop_token() { return is_shielded_ ? stop_.get_token() : this_fiber::stop_token(); }

std::errc offload_caller::cancel_reason(const fiber& task) noexcept {
  const std::lock_guard guard(lock_);
  if (!waiting_) return std::errc::operation_canceled;
  if (is_shielded_) return {};
  const std::errc of_caller = waiting_->cancelled.load(acquire);
  return of_caller != std::errc{} ? of_caller : task.cancelled.load(acquire);
}

result<void> offload_caller::run(blocking_job& work) noexcept {
  call_unless_interrupted guarded(work, *this);
  const result<void> ran = is_shielded_ ? run_despite_cancel(guarded) : run_blocking(guarded, offloading, true);
  return ran ? guarded.status : ran;
}

result<void> offload_caller::run_despite_cancel(blocking_job& work) noexcept {
  const shield uncancelled;
  deadline until_caller_leaves(never);
  std::unique_lock guard(lock_);
  if (!waiting_) return std::errc::operation_canceled;
  queue_limit_ = &until_caller_leaves;
  guard.unlock();
  const result<void> ran = run_blocking(work, offloading, true);
  guard.lock();
  queue_limit_ = nullptr;
  return ran;
}

}  // namespace weft::detail
