#include "runtime/src/api/blocking.hpp"

#include <weft/shield.hpp>

#include "runtime/src/api/process.hpp"
#include "runtime/src/base/process_state.hpp"
#include "runtime/src/fiber/hook_off.hpp"
#include "runtime/src/scheduler/scheduler.hpp"
#include "runtime/src/wait/interrupts.hpp"

namespace weft::detail {

namespace {

result<void> run_in_place(blocking_job& work, bool can_interrupt) noexcept {
  if (const std::errc reason = can_interrupt ? pending_interrupt(current_fiber()) : std::errc{}; reason != std::errc{})
    return reason;
  const hook_off plain;  // as on a pool, nothing interrupts it
  work.run();
  return {};
}

/// The caller joins the call, and so takes on the waits that were interrupted in it.
struct joined_call final : blocking_job {
  explicit joined_call(blocking_job& inner) noexcept : work(inner) { values = inheritance::of_caller(); }

  void run() noexcept override {
    const fiber& thread = current_fiber();
    thread.latest_interrupt = 0;  // an earlier call's
    work.run();
    latest_interrupt = latest_interrupt_of(thread);
  }

  blocking_job& work;
  std::uint64_t latest_interrupt = 0;
};

result<void> run_on(blocking_pool& pool, blocking_job& work, const char* action, bool can_interrupt) noexcept {
  // So that an interrupt which this call ignores is not noted as a failed wait.
  std::optional<shield> uninterrupted;
  if (!can_interrupt) uninterrupted.emplace();
  return pool.run(work, action, can_interrupt);
}

}  // namespace

result<void> run_blocking(blocking_job& work, const char* action, bool can_interrupt) noexcept {
  const dispatcher* here = current_dispatcher();
  if (!here) return run_in_place(work, can_interrupt);
  joined_call call(work);
  const result<void> ran = run_on(scheduler_of(here->shared()).blocking().for_users(), call, action, can_interrupt);
  take_on_interrupt(current_fiber(), call.latest_interrupt);
  return ran;
}

result<void> run_on_pool(pool_kind kind, blocking_job& work, const char* action, bool can_interrupt) noexcept {
  const dispatcher* here = current_dispatcher();
  if (!here) return run_in_place(work, can_interrupt);
  const blocking_pools& pools = scheduler_of(here->shared()).blocking();
  return run_on(kind == pool_kind::files ? pools.for_files() : pools.for_lookups(), work, action, can_interrupt);
}

result<void> run_shared_lookup(std::shared_ptr<shared_job>& work) {
  shared_state* own = is_exiting_thread() ? nullptr : runtime_of(current_fiber());
  blocking_pool& pool = own ? scheduler_of(*own).blocking().for_lookups() : blocking_pool_of_plain_threads();
  return pool.run_shared(work, "name look-up");
}

}  // namespace weft::detail
