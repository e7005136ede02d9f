#include "runtime/src/api/blocking.hpp"

#include "runtime/src/api/process.hpp"
#include "runtime/src/scheduler/scheduler.hpp"
#include "runtime/src/wait/interrupts.hpp"

namespace weft::detail {

result<void> run_blocking(blocking_job& work, const char* action, bool can_interrupt) noexcept {
  const fiber& self = current_fiber();
  if (self.host) return self.host->crew().owner().blocking().run(work, action, can_interrupt);
  if (const std::errc reason = pending_interrupt(self); can_interrupt && reason != std::errc{}) return reason;
  work.run();
  return {};
}

result<void> run_or_abandon(std::unique_ptr<blocking_job>& work, const char* action) {
  const dispatcher* here = current_fiber().host;
  blocking_pool& pool = here ? here->crew().owner().blocking() : blocking_pool_of_plain_threads();
  return pool.run_or_abandon(work, action);
}

}  // namespace weft::detail
