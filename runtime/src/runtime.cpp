#include <weft/runtime.hpp>

#include "runtime/src/process.hpp"
#include "runtime/src/scheduler.hpp"

namespace weft {

runtime::runtime() : runtime(options{}) {}

runtime::runtime(options requested) : scheduler_(new detail::scheduler(*this, requested)) {}

runtime::~runtime() {
  if (scheduler_->abandoned()) return;
  scheduler_->drain();
  delete scheduler_;
}

runtime_stats runtime::stats() const { return scheduler_->stats(); }

const options& runtime::settings() const noexcept { return scheduler_->settings_as_options(); }

runtime& current_runtime() { return detail::current_scheduler().handle(); }

detail::scheduler& detail::scheduler_of(runtime& handle) noexcept { return *handle.scheduler_; }

}  // namespace weft
