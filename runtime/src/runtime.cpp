#include <ostream>
#include <weft/runtime.hpp>

#include "runtime/src/explain/dump.hpp"
#include "runtime/src/explain/metrics.hpp"
#include "runtime/src/process.hpp"
#include "runtime/src/scheduler.hpp"
#include "runtime/src/simulation.hpp"

namespace weft {

runtime::runtime() : runtime(options{}) {}

runtime::runtime(options requested)  // NOLINT(performance-unnecessary-value-param)
    : scheduler_(new detail::scheduler(*this, detail::resolve_settings(requested), nullptr)) {}

runtime::runtime(detail::simulation& simulated)
    : scheduler_(new detail::scheduler(*this, detail::simulation::settings(), &simulated)) {}

runtime::~runtime() {
  if (scheduler_->abandoned()) return;
  scheduler_->drain();
  delete scheduler_;
}

runtime_stats runtime::stats() const { return scheduler_->stats(); }

void runtime::write_metrics(std::ostream& out) const { out << detail::metrics_text(stats()); }

void runtime::dump(std::ostream& out) const { out << detail::dump_text(*scheduler_) << '\n'; }

const options& runtime::settings() const noexcept { return scheduler_->settings_as_options(); }

runtime& current_runtime() { return detail::current_scheduler().handle(); }

detail::scheduler& detail::scheduler_of(runtime& handle) noexcept { return *handle.scheduler_; }

}  // namespace weft
