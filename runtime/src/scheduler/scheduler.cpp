#include "runtime/src/scheduler/scheduler.hpp"

#include <algorithm>
#include <weft/detail/misuse.hpp>

#include "runtime/src/base/sanitizer_check.hpp"
#include "runtime/src/fiber/hook_off.hpp"
#include "runtime/src/poll/descriptor.hpp"
#include "runtime/src/scheduler/stop_callbacks.hpp"

namespace weft::detail {

scheduler::scheduler(runtime& handle, const runtime_plan& plan)
    : handle_(handle),
      shared_(this, plan.settings),
      options_(settings().as_options()),
      is_simulated_(plan.is_simulated),
      blocking_(settings(), crew()),
      observer_(install_observer(plan)),
      roster_(shared_, [this, body = plan.thread_body](worker& own) {
        rings_.open_for(own);
        body(own);
        call_rings::close_for(own);
      }) {
  warn_of_unknown_sanitizer();
  watch_for_overflows();
  try {
    roster_.start_fixed_pool();
    options_.io_uring = rings_.settle();
    if (!is_simulated_) watcher_.start();
    observer_->start();
  } catch (...) {
    const hook_off plain;
    watcher_.stop();
    join_threads();
    throw;
  }
}

scheduler::~scheduler() {
  shut_down();
  observer_->write_reports();
}

std::unique_ptr<observer> scheduler::install_observer(const runtime_plan& plan) {
  std::unique_ptr<observer> made = plan.make_observer(*this);
  shared_.observer = made.get();
  return made;
}

void scheduler::join_threads() noexcept {
  shared_.state.end();
  crew().demand_attention();
  roster_.join_all();
}

void scheduler::shut_down() noexcept {
  const hook_off plain;  // the threads are about to end, so parking to join them would only start more
  own_threads_.close();
  watcher_.stop();
  observer_->stop();
  blocking_.close();
  join_threads();
  descriptor::evict_all_from(crew());
  crew().wait_for_outside_calls();
}

bool scheduler::is_called_by_own_worker() const noexcept {
  const dispatcher* here = current_fiber().host;
  return here && &here->crew() == &shared_.crew;
}

void scheduler::drain() noexcept {
  if (crew_of(current_fiber()) == &crew())
    misuse("a runtime was destroyed by one of its own fibers, which it would wait for");
  cancel_every_fiber(crew());
  constexpr auto patience = std::chrono::seconds(5);
  if (shared_.drain.wait_until(clock::now() + patience, &handle_)) return;
  shared_.drain.name_holdouts();
  shared_.drain.wait_until(never, &handle_);
}

void scheduler::freeze() noexcept {
  if (crew().inherited() || !shared_.state.freeze()) return;
  make_batched_calls();
  crew().demand_attention();
  blocking_.freeze();
  // A worker that is stuck in a fiber must not hold up the exit.
  const clock::time_point limit = clock::now() + std::chrono::milliseconds(100);
  auto others = [this] {
    const auto with_thread =
        std::ranges::count_if(crew().active(), [](const dispatcher* each) { return each->thread_id() != 0; });
    return std::max(static_cast<std::size_t>(with_thread), crew().size()) - (is_called_by_own_worker() ? 1 : 0);
  };
  for (backoff delay; (!freeze_own_threads() || shared_.state.frozen_workers() < others()) && clock::now() < limit;)
    delay.pause();
  observer_->freeze(limit);
}

// Returns whether none of those fibers runs. Sequentially consistent: one that is seen asleep sees the request when it
// wakes.
bool scheduler::freeze_own_threads() noexcept {
  bool all_have_stopped = true;
  crew().fibers().for_each([&](fiber& each) {
    if (!each.has_own_thread() || &each == current_fiber_if_any()) return;
    auto stage = plain_thread::freezing::no;
    as_thread(each).frozen.compare_exchange_strong(stage, plain_thread::freezing::asked, seq_cst);
    if (stage != plain_thread::freezing::done && !each.word.is_asleep()) all_have_stopped = false;
  });
  return all_have_stopped;
}

void scheduler::abandon() noexcept {
  shut_down();
  shared_.state.abandon();
  for (const auto& each : workers()) each->events().close();
}

runtime_stats scheduler::stats() {
  runtime_stats all;
  for (const auto& each : workers().first(crew().size())) each->add_stats(all.workers.emplace_back());
  all.spares = roster_.spares();
  auto add = [&](const worker_stats& one) {
    all.switches += one.switches;
    all.steals += one.steals;
    all.rescues += one.rescues;
    all.blocked_calls += one.blocked_calls;
    all.timers += one.timers;
  };
  std::ranges::for_each(all.workers, add);
  add(all.spares.work);
  all.queue_delays = watcher_.delays().histogram();
  all.live_fibers = shared_.crew.live_fibers();
  all.shared_queue_depth = shared_.crew.shared().size();
  all.stacks = shared_.crew.fibers().size();
  all.blocking = blocking_.stats();
  for (dispatcher* each : crew().members()) all.dormant_jobs += each->dormant().size();
  all.own_threads = own_threads_.size();
  return all;
}

}  // namespace weft::detail
