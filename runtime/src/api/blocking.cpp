#include "runtime/src/api/blocking.hpp"

#include "runtime/src/api/process.hpp"
#include "runtime/src/base/process_state.hpp"
#include "runtime/src/fiber/hook_off.hpp"
#include "runtime/src/scheduler/scheduler.hpp"
#include "runtime/src/wait/interrupts.hpp"

namespace weft::detail {

namespace {

result<void> run_in_place(blocking_job& work, bool can_interrupt) noexcept {
  if (const std::errc reason = pending_interrupt(current_fiber()); can_interrupt && reason != std::errc{})
    return reason;
  const hook_off plain;  // as on a pool, nothing interrupts it
  work.run();
  return {};
}

}  // namespace

result<void> run_blocking(blocking_job& work, const char* action, bool can_interrupt) noexcept {
  const dispatcher* here = current_dispatcher();
  if (!here) return run_in_place(work, can_interrupt);
  work.values = inheritance::of_caller();
  return here->crew().owner().blocking().for_users().run(work, action, can_interrupt);
}

result<void> run_on_pool(pool_kind kind, blocking_job& work, const char* action, bool can_interrupt) noexcept {
  const dispatcher* here = current_dispatcher();
  if (!here) return run_in_place(work, can_interrupt);
  const blocking_pools& pools = here->crew().owner().blocking();
  return (kind == pool_kind::files ? pools.for_files() : pools.for_lookups()).run(work, action, can_interrupt);
}

result<void> run_shared_lookup(std::shared_ptr<shared_job>& work) {
  const crew* own = is_exiting_thread() ? nullptr : crew_of(current_fiber());
  blocking_pool& pool = own ? own->owner().blocking().for_lookups() : blocking_pool_of_plain_threads();
  return pool.run_shared(work, "name look-up");
}

}  // namespace weft::detail
