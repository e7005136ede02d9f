#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>
#include <weft/clock.hpp>
#include <weft/stats.hpp>

#include "runtime/src/base/counters.hpp"
#include "runtime/src/dispatch/worker_handle.hpp"

namespace weft::detail {

/// Measures how long fibers of normal priority wait, from outside and at no cost to a switch. For each queue it notes
/// how many are in it, and sees how long so many take to leave. The delay is that of the slowest queue.
class delay_gauge {
 public:
  explicit delay_gauge(shared_state& shared) : shared_(shared), of_workers_(shared.capacity()) {}

  // For the watcher. `elapsed` is the time since the last look.

  void look(clock::duration elapsed) noexcept {
    const injection_queue& injected = shared_.injected();
    clock::duration longest =
        of_injected_.look(injected.departures(normal_priority), injected.size(normal_priority), elapsed);
    for (const worker_handle* each : shared_.live()) {
      const priority_level& level = each->queue().level(normal_priority);
      auto& [started, jobs, inbox] = of_workers_[each->index()];
      // What is pinned behind one stuck fiber says nothing of how long a new request would wait.
      const bool is_bypassed = shared_.has_thieves() && each->is_stuck();
      longest = std::max({longest, started.look(level.started.departures(), level.started.size(), elapsed),
                          jobs.look(level.jobs.departures(), level.jobs.size(), elapsed),
                          inbox.look(level.inbox.departures(), is_bypassed ? 0 : level.inbox.size(), elapsed)});
    }
    // It rises at once and falls by an eighth at each look, so that the last fibers of a long queue still see it.
    const clock::duration faded = delay() * 7 / 8;
    delay_.store(std::max(longest, faded < std::chrono::microseconds(100) ? clock::duration() : faded), relaxed);
    record(delay());
  }

  void rest() noexcept { delay_.store({}, relaxed); }

  // For any thread.

  clock::duration delay() const noexcept { return delay_.load(relaxed); }
  delay_histogram histogram() const noexcept {
    delay_histogram copy{.sum = clock::duration(sum_.get())};
    std::ranges::transform(counts_, copy.counts.begin(), &counter::get);
    return copy;
  }

 private:
  class probe {
   public:
    clock::duration look(std::uint32_t departures, std::size_t size, clock::duration elapsed) noexcept {
      if (size == 0) *this = {};
      if (is_timing_ && static_cast<std::int32_t>(departures - departures_at_end_) < 0)
        return std::max(so_far_ += elapsed, last_);
      last_ = std::exchange(so_far_, {});
      is_timing_ = size != 0;
      departures_at_end_ = departures + static_cast<std::uint32_t>(size);
      return last_;
    }

   private:
    bool is_timing_ = false;
    std::uint32_t departures_at_end_ = 0;
    clock::duration so_far_{}, last_{};
  };
  struct probes {
    probe started, jobs, inbox;
  };

  void record(clock::duration reading) noexcept {
    const auto& limits = delay_histogram::limits_in_microseconds;
    const auto* bucket =
        std::ranges::lower_bound(limits, std::chrono::ceil<std::chrono::microseconds>(reading).count());
    counts_[static_cast<std::size_t>(bucket - limits.begin())].add();
    sum_.add(static_cast<std::uint64_t>(reading.count()));
  }

  shared_state& shared_;
  probe of_injected_;
  std::vector<probes> of_workers_;
  atomic<clock::duration> delay_{};
  std::array<counter, delay_histogram().counts.size()> counts_;
  counter sum_;
};

}  // namespace weft::detail
