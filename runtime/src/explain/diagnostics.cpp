#include "runtime/src/explain/diagnostics.hpp"

#include "runtime/src/explain/culprit.hpp"
#include "runtime/src/explain/dump.hpp"
#include "runtime/src/explain/helper_thread.hpp"
#include "runtime/src/explain/monitor.hpp"
#include "runtime/src/explain/runtime_registry.hpp"
#include "runtime/src/explain/stack_use.hpp"
#include "runtime/src/explain/thread_sample.hpp"
#include "runtime/src/explain/trace.hpp"
#include "runtime/src/fiber/thread_registry.hpp"
#include "runtime/src/scheduler/scheduler.hpp"

namespace weft::detail {

std::unique_ptr<observer> diagnostics::make(scheduler& observed) { return std::make_unique<diagnostics>(observed); }

diagnostics::diagnostics(scheduler& observed) : scheduler_(observed) {
  const resolved_settings& settings = observed.settings();
  if (!settings.trace_file.empty()) trace_ = std::make_unique<trace>(settings);
  if (settings.stack_report) stack_use_ = std::make_unique<stack_use>();
  if (settings.stall_time.count() != 0 || settings.dump_signal != 0) monitor_ = std::make_unique<monitor>(*this);
}

diagnostics::~diagnostics() = default;

void diagnostics::start() {
  if (monitor_) monitor_->start();
  runtime_registry::add(*this);
}

void diagnostics::stop() noexcept {
  if (monitor_) monitor_->stop();
  reports_.wait_until(never);
  runtime_registry::remove(*this);
}

void diagnostics::freeze(clock::time_point limit) noexcept {
  if (monitor_) monitor_->abandon(limit);
  reports_.wait_until(limit);
}

void diagnostics::report_at_exit() noexcept {
  const std::lock_guard guard(known_threads.lock);
  known_runtimes.runtimes.for_each([](diagnostics& each) {
    if (!each.has_reported_at_exit_.load(relaxed)) each.write_reports();
    each.has_reported_at_exit_.store(true, relaxed);
  });
}

void diagnostics::write_reports() noexcept {
  // A static runtime ends later still. Its trace is replaced then, but a log would have the report twice.
  if (stack_use_ && !has_reported_at_exit_.load(relaxed))
    report_on_helper_thread("report the stack use", [this] { log_text(stack_use_->report(scheduler_.fibers())); });
  if (trace_) report_on_helper_thread("write the trace", [this] { trace_->write(); });
}

void diagnostics::log_dump_and_write_reports() noexcept {
  report_on_helper_thread("make a dump", [this] { log_text(dump_text_on_this_thread(scheduler_)); });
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
  const dispatcher* here = current_dispatcher();
  const bool is_inside = here && &here->shared() == &scheduler_;
  woken.last_wake = {.when = clock::now(),
                     .track = static_cast<std::uint32_t>(is_inside ? here->index() : trace::other_threads),
                     .by_fiber = is_inside && here->running() != nullptr};
}

void diagnostics::warn(const message& line) noexcept {
  reports_.start(line, [] { return std::string(); });
}

void diagnostics::report_hang(const message& line, std::size_t worker) noexcept {
  reports_.start(line, [this, worker] {
    const std::optional<culprit> found = find_culprit(scheduler_[worker]);
    if (!found) return std::string();
    std::string text = ". In their way is " + found->label + ", on " + scheduler_.name_of(worker);
    if (!found->blocked_in.empty())
      text += ". It blocks that thread in " + found->blocked_in + "; start such fibers with fiber_options::own_thread";
    return text + found->stack;
  });
}

void diagnostics::stack_will_be_trimmed(const fiber& parked) noexcept {
  if (stack_use_) stack_use_->measure_before_trim(parked);
}

void diagnostics::worker_woke() noexcept { monitor_->note_awake_worker(); }

void diagnostics::reset_after_fork() noexcept {
  std::construct_at(&known_runtimes);
  thread_registry::reset_after_fork();
  reset_sampling_after_fork();
  monitor::reset_after_fork();
}

}  // namespace weft::detail
