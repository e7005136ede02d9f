#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>
#include <weft/clock.hpp>
#include <weft/stats.hpp>

#include "runtime/src/base/counters.hpp"
#include "runtime/src/scheduler/sightings.hpp"

namespace weft::detail {

/// Measures how long fibers of normal priority wait, from outside and at no cost to a switch. For each queue it notes
/// how many are in it, and sees how long so many take to leave. The delay is that of the slowest queue.
class delay_gauge {
 public:
  explicit delay_gauge(crew& workers)
      : crew_(workers), of_workers_(workers.size() + workers.settings().spare_workers) {}

  // For the watcher. `elapsed` is the time since the last look.

  void look(clock::duration elapsed, const sightings& seen) noexcept;
  void rest() noexcept { delay_.store({}, relaxed); }

  // For any thread.

  clock::duration delay() const noexcept { return delay_.load(relaxed); }
  delay_histogram histogram() const noexcept;

 private:
  class probe {
   public:
    clock::duration look(std::uint32_t departures, std::size_t size, clock::duration elapsed) noexcept;

   private:
    bool is_timing_ = false;
    std::uint32_t departures_at_end_ = 0;
    clock::duration so_far_{}, last_{};
  };
  using probes = std::array<probe, std::size(queue_kinds)>;

  void record(clock::duration reading) noexcept;

  crew& crew_;
  probes of_shared_;
  std::vector<probes> of_workers_;
  atomic<clock::duration> delay_{};
  std::array<counter, delay_histogram().counts.size()> counts_;
  counter sum_;
};

}  // namespace weft::detail
