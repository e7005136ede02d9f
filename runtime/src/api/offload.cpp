#include <mutex>
#include <weft/offload.hpp>

#include "runtime/src/fiber/current_fiber.hpp"
#include "runtime/src/wait/interrupts.hpp"

namespace weft::detail {
namespace {

// On a busy runtime, an interrupted task may get its turn to leave the queue only after a thread has come free.
struct call_unless_interrupted final : blocking_job {
  call_unless_interrupted(blocking_job& inner, offload_caller& from) noexcept : work(inner), caller(from) {}

  void run() noexcept override {
    const std::errc reason = interrupt();
    reason == std::errc{} ? work.run() : void(status = reason);
  }

  // The caller cancels the task before it leaves, so they are asked in this order.
  std::errc interrupt() const noexcept {
    if (const std::errc reason = caller.cancel_reason(); reason != std::errc{}) return reason;
    if (const std::errc reason = task.cancelled.load(acquire); reason != std::errc{}) return reason;
    const bool is_late = task.inherited && !is_simulated && task.inherited->earliest() <= clock::now();
    return is_late ? std::errc::timed_out : std::errc{};
  }

  blocking_job& work;
  offload_caller& caller;
  const fiber& task = current_fiber();
  const bool is_simulated = is_time_simulated();  // the pool's threads have the real time
  result<void> status;
};

}  // namespace

offload_caller::offload_caller() noexcept
    : waiting_(interrupt_sources_of(current_fiber()).can_cancel ? &current_fiber() : nullptr) {}

void offload_caller::leave() noexcept {
  const std::lock_guard guard(lock_);
  waiting_ = nullptr;
}

std::errc offload_caller::cancel_reason() noexcept {
  const std::lock_guard guard(lock_);
  return waiting_ ? waiting_->cancelled.load(acquire) : std::errc{};
}

result<void> offload_caller::run(blocking_job& work) noexcept {
  call_unless_interrupted guarded(work, *this);
  const result<void> ran = run_blocking(guarded, "offloaded call", true);
  return ran ? guarded.status : ran;
}

}  // namespace weft::detail
