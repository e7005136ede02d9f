#include "runtime/src/explain/diagnostics.hpp"

#include "runtime/src/explain/aside.hpp"
#include "runtime/src/explain/census.hpp"
#include "runtime/src/explain/dump.hpp"
#include "runtime/src/explain/monitor.hpp"
#include "runtime/src/explain/stack_use.hpp"
#include "runtime/src/explain/symbols.hpp"
#include "runtime/src/explain/thread_sample.hpp"
#include "runtime/src/explain/trace.hpp"
#include "runtime/src/scheduler.hpp"

namespace weft::detail {

diagnostics::diagnostics(scheduler& pool) : pool_(pool), watches_stalls_(pool.settings().stall_time.count() != 0) {
  const resolved_settings& settings = pool.settings();
  if (!settings.trace_file.empty()) trace_ = std::make_unique<trace>(settings);
  if (settings.stack_report) stack_use_ = std::make_unique<stack_use>();
  if (watches_stalls_ || settings.dump_signal != 0) monitor_ = std::make_unique<monitor>(pool);
}

diagnostics::~diagnostics() = default;

void diagnostics::start() {
  if (monitor_) monitor_->start();
  census::enlist(*this);
}

void diagnostics::stop() noexcept {
  if (monitor_) monitor_->stop();
  census::delist(*this);
}

void diagnostics::freeze(clock::time_point limit) noexcept {
  if (monitor_) monitor_->abandon(limit);
}

void diagnostics::report_at_exit() noexcept {
  const std::lock_guard guard(census::everyone.lock);
  census::everyone.runtimes.for_each([](diagnostics& each) {
    if (!each.has_reported_at_exit_.load(relaxed)) each.write_reports();
    each.has_reported_at_exit_.store(true, relaxed);
  });
}

void diagnostics::write_reports() noexcept {
  // A static runtime ends later still. Its trace is replaced then, but a log would have the report twice.
  if (stack_use_ && !has_reported_at_exit_.load(relaxed))
    report_aside("report the stack use", [this] { log_text(stack_use_->report(pool_.fibers())); });
  if (trace_) report_aside("write the trace", [this] { trace_->write(); });
}

void diagnostics::tell_all() noexcept {
  report_aside("make a dump", [this] { log_text(dump_text_on_this_thread(pool_)); });
  write_reports();
}

void diagnostics::turn_begins(std::size_t worker, fiber& next) noexcept {
  if (trace_) trace_->begin_turn(worker, next);
}

void diagnostics::turn_ends(std::size_t worker, std::uint64_t new_id, const fiber* ended) noexcept {
  if (trace_) trace_->end_turn(worker, new_id);
  if (stack_use_ && ended) stack_use_->measure_and_clear(*ended);
}

void diagnostics::renamed(std::size_t worker, const fiber& self) noexcept {
  if (trace_) trace_->name_turn(worker, self);
}

void diagnostics::woke(fiber& woken) const noexcept {
  if (!trace_) return;
  const worker* here = current_fiber().host;
  const bool is_inside = here && &here->pool() == &pool_;
  woken.last_wake = {.when = clock::now(),
                     .track = static_cast<std::uint32_t>(is_inside ? here->index() : pool_.size()),
                     .by_fiber = is_inside && here->running() != nullptr};
}

void diagnostics::resume_watch() noexcept { monitor_->note_awake_worker(); }

void diagnostics::reset_after_fork() noexcept {
  census::reset_after_fork();
  reset_sampling_after_fork();
  monitor::reset_after_fork();
  symbols::reset_after_fork();
}

}  // namespace weft::detail
