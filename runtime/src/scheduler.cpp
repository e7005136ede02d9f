#include "runtime/src/scheduler.hpp"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "runtime/src/cpu_budget.hpp"
#include "runtime/src/descriptor.hpp"
#include "runtime/src/process.hpp"

namespace weft::detail {

scheduler::scheduler(runtime& handle, resolved_settings settings, simulation* simulated)
    : handle_(handle),
      settings_(std::move(settings)),
      options_(settings_.as_options()),
      forks_at_start_(fork_count()),
      blocking_(std::make_shared<blocking_pool>(settings_)),
      diagnostics_(*this),
      idle_(size()),
      shared_(size()),
      fibers_(settings_.stack_guard, &worker::fiber_main) {
  watch_for_overflows();
  while (workers_.size() < size()) workers_.push_back(std::make_unique<worker>(*this, workers_.size(), simulated));
  try {
    start_workers();
    diagnostics_.start();
  } catch (...) {
    stop_workers();
    throw;
  }
}

scheduler::~scheduler() {
  shut_down(state::ended);
  diagnostics_.write_reports();
  drain_waiters_.retire(drain_lock_);
}

void scheduler::shut_down(state last) noexcept {
  diagnostics_.stop();
  blocking_->close();
  stop_workers();
  state_.exchange(last, seq_cst);
  descriptor::evict_all_from(*this);
  // A fiber can end before the thread that woke it is done with rousing a worker.
  for (backoff delay; outside_calls_.load(acquire) != 0;) delay.pause();
}

void scheduler::start_workers() {
  const std::vector<int> cpus = settings_.pin_workers ? allowed_cpus() : std::vector<int>();
  threads_.reserve(size());
  for (std::size_t index = 0; index < size(); ++index) {
    try {
      threads_.emplace_back([this, index] {
        const exit_watch watch(*this);
        workers_[index]->run();
      });
    } catch (const std::system_error& error) {
      throw std::system_error(error.code(), "weft: can't start worker " + std::to_string(index + 1) + " of " +
                                                std::to_string(size()) + " (WEFT_WORKERS)");
    }
    pthread_setname_np(threads_.back().native_handle(), ("weft-" + std::to_string(index)).c_str());
    if (!cpus.empty()) pin_thread(threads_.back().native_handle(), cpus[index % cpus.size()]);
  }
}

void scheduler::stop_workers() noexcept {
  state_.exchange(state::ended, seq_cst);
  for (const auto& each : workers_) each->demand_attention();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void scheduler::spawn_from_outside(job& work) {
  if (inherited())
    throw std::logic_error("weft: this runtime was started before a fork, and its workers exist only in the parent");
  spawned_outside_.fetch_add(1, release);
  push_from_outside(work);
}

void scheduler::wake_from_outside(fiber& woken) noexcept {
  if (!inherited()) push_from_outside(woken);
}

void scheduler::push_from_outside(runnable& item) noexcept {
  // The runtime can't end before `item` has run, so it is alive here, and the count keeps it so.
  outside_calls_.fetch_add(1, relaxed);
  if (auto* woken = item.started ? static_cast<fiber*>(&item) : nullptr; woken && woken->pins) {
    woken->host->wake_pinned(*woken);
  } else {
    shared_.push(item);
    call_searcher();
  }
  outside_calls_.fetch_sub(1, release);
}

void scheduler::wait_for_stack(job& work) noexcept {
  const bool is_first = starved_.empty();
  starved_.push(work);
  // Sleepers may hold warm stacks.
  if (is_first)
    for (const auto& each : workers_) each->rouse();
  if (said_starved_.exchange(true, relaxed)) return;
  message line;
  line << "no address space for another stack, with " << fibers_.size() << " in use. The limit is ";
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    line << "RLIMIT_AS (ulimit -v), at " << (limit.rlim_cur >> 20) << " MiB";
  } else {
    line << "vm.max_map_count, or memory under vm.overcommit_memory=2";
  }
  (line << ". New fibers wait until others end; a smaller WEFT_STACK_SIZE fits more.").log();
}

bool scheduler::has_work_to_steal() const noexcept {
  return !shared_.empty() || std::ranges::any_of(workers_, [](const auto& each) { return each->has_work_to_steal(); });
}

// Ends are read before starts. A fiber's start is counted before its end, so the result is never too low.
std::uint64_t scheduler::live_fibers() const noexcept {
  std::uint64_t finished = 0;
  for (const auto& each : workers_) finished += each->finished();
  std::uint64_t spawned = spawned_outside_.load(acquire);
  for (const auto& each : workers_) spawned += each->spawned();
  return spawned - finished;
}

runtime_stats scheduler::stats() const {
  runtime_stats all;
  for (const auto& each : workers_) {
    const worker_stats& one = all.workers.emplace_back(each->stats());
    all.switches += one.switches;
    all.steals += one.steals;
    all.rescues += one.rescues;
    all.blocked_calls += one.blocked_calls;
    all.timers += one.timers;
  }
  all.live_fibers = live_fibers();
  all.shared_queue_depth = shared_.size();
  all.stacks = fibers_.size();
  all.blocking = blocking_->stats();
  return all;
}

bool scheduler::inherited() const noexcept { return forks_at_start_ != fork_count(); }

}  // namespace weft::detail
