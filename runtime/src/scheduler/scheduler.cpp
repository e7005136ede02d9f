#include "runtime/src/scheduler/scheduler.hpp"

#include <pthread.h>

#include <string>
#include <weft/detail/misuse.hpp>

#include "runtime/src/poll/descriptor.hpp"
#include "runtime/src/settings/cpu_budget.hpp"

namespace weft::detail {

scheduler::scheduler(runtime& handle, const runtime_plan& plan)
    : handle_(handle),
      shared_(this, plan.settings),
      options_(settings().as_options()),
      blocking_(std::make_shared<blocking_pool>(settings())),
      observer_(plan.make_observer(*this)) {
  shared_.observer = observer_.get();
  watch_for_overflows();
  while (workers_.size() < settings().workers) workers_.push_back(std::make_unique<worker>(shared_, workers_.size()));
  try {
    start_threads(plan.thread_body);
    observer_->start();
  } catch (...) {
    join_threads();
    throw;
  }
}

scheduler::~scheduler() {
  shut_down();
  observer_->write_reports();
}

void scheduler::start_threads(const std::function<void(worker&)>& body) {
  const std::vector<int> cpus = settings().pin_workers ? allowed_cpus() : std::vector<int>();
  threads_.reserve(workers_.size());
  for (std::size_t index = 0; index < workers_.size(); ++index) {
    try {
      threads_.emplace_back(body, std::ref(*workers_[index]));
    } catch (const std::system_error& error) {
      throw std::system_error(error.code(), "weft: can't start worker " + std::to_string(index + 1) + " of " +
                                                std::to_string(workers_.size()) + " (WEFT_WORKERS)");
    }
    pthread_setname_np(threads_.back().native_handle(), ("weft-" + std::to_string(index)).c_str());
    if (!cpus.empty()) pin_thread(threads_.back().native_handle(), cpus[index % cpus.size()]);
  }
}

void scheduler::join_threads() noexcept {
  shared_.state.end();
  crew().demand_attention();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void scheduler::shut_down() noexcept {
  observer_->stop();
  blocking_->close();
  join_threads();
  descriptor::evict_all_from(crew());
  crew().wait_for_outside_calls();
}

bool scheduler::is_called_by_own_worker() const noexcept {
  const dispatcher* here = current_fiber().host;
  return here && &here->crew() == &shared_.crew;
}

void scheduler::drain() noexcept {
  if (is_called_by_own_worker()) misuse("a runtime was destroyed by one of its own fibers, which it would wait for");
  crew().cancel_all();
  constexpr auto patience = std::chrono::seconds(5);
  if (shared_.drain.wait_until(clock::now() + patience, &handle_)) return;
  shared_.drain.name_holdouts();
  shared_.drain.wait_until(never, &handle_);
}

void scheduler::freeze() noexcept {
  if (crew().inherited() || !shared_.state.freeze()) return;
  crew().demand_attention();
  blocking_->freeze();
  // A worker that is stuck in a fiber must not hold up the exit.
  const clock::time_point limit = clock::now() + std::chrono::milliseconds(100);
  const std::size_t others = workers_.size() - (is_called_by_own_worker() ? 1 : 0);
  for (backoff delay; shared_.state.frozen_workers() < others && clock::now() < limit;) delay.pause();
  observer_->freeze(limit);
}

void scheduler::abandon() noexcept {
  shut_down();
  shared_.state.abandon();
  for (const auto& each : workers_) each->close_descriptors();
}

runtime_stats scheduler::stats() {
  runtime_stats all;
  for (const auto& each : workers_) {
    const worker_stats& one = all.workers.emplace_back(each->stats());
    all.switches += one.switches;
    all.steals += one.steals;
    all.rescues += one.rescues;
    all.blocked_calls += one.blocked_calls;
    all.timers += one.timers;
  }
  all.live_fibers = shared_.crew.live_fibers();
  all.shared_queue_depth = shared_.crew.shared().size();
  all.stacks = shared_.crew.fibers().size();
  all.blocking = blocking_->stats();
  return all;
}

}  // namespace weft::detail
