#include "runtime/src/api/hook_support.hpp"

#include "runtime/src/dispatch/dispatcher.hpp"

namespace weft::detail {

bool is_hook_enabled(const fiber& self) noexcept { return self.host->crew().settings().hook; }

void count_blocked_call(const fiber& self) noexcept { self.host->count_blocked_call(); }

hooked_wait::hooked_wait(const fiber& self) noexcept : self_(self) {
  self.host->placement().begin_hooked_wait(self.host->crew().size() - 1);
}

hooked_wait::~hooked_wait() { self_.host->placement().end_hooked_wait(); }

}  // namespace weft::detail
