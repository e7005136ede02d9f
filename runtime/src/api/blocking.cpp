#include "runtime/src/api/blocking.hpp"

#include "runtime/src/api/process.hpp"
#include "runtime/src/fiber/hook_off.hpp"
#include "runtime/src/scheduler/scheduler.hpp"
#include "runtime/src/wait/interrupts.hpp"

namespace weft::detail {

result<void> run_blocking(blocking_job& work, const char* action, bool can_interrupt) noexcept {
  const fiber& self = current_fiber();
  if (self.host) return self.host->crew().owner().blocking().run(work, action, can_interrupt);
  if (const std::errc reason = pending_interrupt(self); can_interrupt && reason != std::errc{}) return reason;
  const hook_off plain;  // as on the pool, nothing interrupts it
  work.run();
  return {};
}

result<void> run_or_abandon(std::unique_ptr<blocking_job>& work, const char* action) {
  const crew* own = crew_of(current_fiber());
  blocking_pool& pool = own ? own->owner().blocking() : blocking_pool_of_plain_threads();
  return pool.run_or_abandon(work, action);
}

}  // namespace weft::detail
