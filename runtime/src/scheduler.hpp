#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>
#include <weft/detail/wait_list.hpp>
#include <weft/runtime.hpp>

#include "runtime/src/blocking_pool.hpp"
#include "runtime/src/explain/diagnostics.hpp"
#include "runtime/src/fiber_pool.hpp"
#include "runtime/src/idle_workers.hpp"
#include "runtime/src/locked_queue.hpp"
#include "runtime/src/pause_gate.hpp"
#include "runtime/src/settings.hpp"
#include "runtime/src/shared_queue.hpp"
#include "runtime/src/worker.hpp"

namespace weft::detail {

/// What a `runtime` is behind its handle: the workers, and the little that they share.
class scheduler {
 public:
  scheduler(runtime& handle, resolved_settings settings, simulation* simulated);
  /// The workers have been stopped by now, or were never started.
  ~scheduler();

  runtime& handle() const noexcept { return handle_; }
  const resolved_settings& settings() const noexcept { return settings_; }
  const options& settings_as_options() const noexcept { return options_; }
  std::size_t size() const noexcept { return settings_.workers; }
  worker& operator[](std::size_t index) const noexcept { return *workers_[index]; }

  idle_workers& idle() noexcept { return idle_; }
  shared_queue& shared() noexcept { return shared_; }
  fiber_pool& fibers() noexcept { return fibers_; }
  blocking_pool& blocking() const noexcept { return *blocking_; }
  diagnostics& observers() noexcept { return diagnostics_; }
  pause_gate& gate() noexcept { return gate_; }
  /// Jobs for which no stack could be had.
  locked_queue& starved() noexcept { return starved_; }

  void spawn_from_outside(job& work);
  void wake_from_outside(fiber& woken) noexcept;
  void wait_for_stack(job& work) noexcept;
  void call_searcher() noexcept {
    if (const std::size_t called = idle_.call_searcher(); called != idle_workers::nobody) workers_[called]->rouse();
  }
  bool has_work_to_steal() const noexcept;
  /// Whether an idle worker must stop searching or sleeping, and look why.
  bool wants_attention() const noexcept { return halting() || gate_.is_closed(); }
  std::uint64_t live_fibers() const noexcept;
  runtime_stats stats() const;

  // The end of a runtime: scheduler_end.cpp.

  /// Cancels every fiber, later ones too.
  void cancel_all() noexcept;
  /// The same, and waits for them.
  void drain() noexcept;
  /// For a worker that has fenced and is about to sleep.
  void report_if_drained() noexcept;
  bool stopping() const noexcept { return stopping_.load(seq_cst); }
  /// Whether workers must run no further fiber.
  bool halting() const noexcept { return state_.load(seq_cst) != state::running; }
  /// For the exit of the process: stops the workers where they are, at their next switch.
  void freeze() noexcept;
  /// For a simulation whose worker has ended and left fibers behind. Gives back all but their memory; the object must
  /// never be destroyed.
  void abandon() noexcept;
  /// For a worker that is halting. Never returns if the process is exiting.
  void freeze_if_exiting() noexcept;
  /// Whether this is a forked child's copy, which has no threads and whose epolls are the parent's.
  bool inherited() const noexcept;
  /// Whether its fibers will never run again.
  bool abandoned() const noexcept { return state_.load(relaxed) == state::frozen || inherited(); }

 private:
  enum class state : std::uint8_t { running, frozen, ended };

  void start_workers();
  void stop_workers() noexcept;
  void shut_down(state last) noexcept;
  void push_from_outside(runnable& item) noexcept;
  bool wait_until_drained(clock::time_point limit) noexcept;
  void name_holdouts() noexcept;

  runtime& handle_;
  const resolved_settings settings_;
  const options options_;
  const std::uint32_t forks_at_start_;
  const std::shared_ptr<blocking_pool> blocking_;
  atomic<state> state_{state::running};
  atomic<bool> stopping_{false};
  pause_gate gate_;
  diagnostics diagnostics_;
  std::vector<std::unique_ptr<worker>> workers_;
  std::vector<std::thread> threads_;

  idle_workers idle_;
  shared_queue shared_;
  alignas(cache_line) locked_queue starved_;
  atomic<bool> said_starved_{false};
  alignas(cache_line) fiber_pool fibers_;

  alignas(cache_line) atomic<std::uint64_t> spawned_outside_{0};
  atomic<std::uint32_t> outside_calls_{0};  // wakers on other threads that still have to touch this object
  atomic<std::size_t> frozen_workers_{0};
  spin_lock drain_lock_;
  wait_list drain_waiters_;
};

}  // namespace weft::detail
