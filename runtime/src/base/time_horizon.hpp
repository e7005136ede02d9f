#pragma once

#include <cstdint>
#include <weft/clock.hpp>

#include "runtime/src/base/cpu.hpp"

namespace weft::detail {

/// Shows that a time is still ahead, for a fraction of what reading the clock costs. Each reading of the clock leaves a
/// fact behind: while the CPU's counter is in a certain window, the clock is before `until_`. That is a fact about time
/// alone, so no change to a deadline can make it stale.
class time_horizon {
 public:
  /// False only means that it doesn't know.
  bool is_surely_ahead(clock::time_point when) const noexcept {
    return when >= until_ && cpu_ticks() - window_start_ < window_size_;
  }
  bool has_passed(clock::time_point when) noexcept { return !is_surely_ahead(when) && ask_clock(when); }

 private:
  bool ask_clock(clock::time_point when) noexcept;

  clock::time_point until_;
  std::uint64_t window_start_ = 0;
  std::uint64_t window_size_ = 0;
};

}  // namespace weft::detail
