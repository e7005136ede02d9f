#pragma once

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <weft/clock.hpp>

#include "runtime/src/queues/injection_queue.hpp"

namespace weft::detail {

/// Jobs come from malloc, which keeps small blocks for reuse, however many there were. So when a spike of them is over,
/// this asks it once to give back what is free.
class spike_watch {
 public:
  void look(std::uint64_t live_fibers, clock::time_point now) noexcept {
    most_ = std::max(most_, live_fibers);
    if (most_ - live_fibers < std::max(smallest_spike, live_fibers)) {
      over_at_ = never;
    } else if (over_at_ == never) {
      over_at_ = now + quiet_time;
    }
  }
  /// For an idle runtime, because after a million jobs this keeps malloc's locks for tens of milliseconds.
  void free_memory_if_due(clock::time_point now, injection_queue& injected) noexcept {
    if (now < over_at_) return;
    injected.shrink();
    malloc_trim(0);
    *this = {};
  }
  clock::time_point next_look() const noexcept { return over_at_; }

 private:
  static constexpr std::uint64_t smallest_spike = 100'000;  // some megabytes
  // A load that comes in waves would only take the memory again.
  static constexpr clock::duration quiet_time = std::chrono::seconds(1);

  std::uint64_t most_ = 0;
  clock::time_point over_at_ = never;
};

}  // namespace weft::detail
