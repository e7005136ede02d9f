#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <weft/clock.hpp>
#include <weft/detail/runnable.hpp>

#include "runtime/src/base/tuning.hpp"

namespace weft::detail {

/// Shares one worker's time among the priorities, by stride scheduling. Each has a virtual time, which runs faster for
/// a lower priority, and the one that is furthest behind has the next turn.
class time_shares {
 public:
  static constexpr std::size_t none = priority_count;

  /// Ends the turn of `ran`, and begins that of one of those that are `ready`.
  std::size_t next(std::size_t ran, std::array<bool, priority_count> ready, clock::time_point now) noexcept {
    // Without the limit, one blocking call would shut its priority out for a multiple of its length.
    if (turn_began_ != never) used_[ran] += std::min(now - turn_began_, tuning::long_stall) * strides[ran];
    turn_began_ = now;
    std::size_t chosen = none;
    for (std::size_t each = 0; each < priority_count; ++each)
      if (ready[each] && (chosen == none || used_[each] < used_[chosen])) chosen = each;
    if (chosen == none) return none;
    // Time that a priority had no use for is not saved up.
    const clock::duration floor = used_[chosen];
    for (clock::duration& each : used_) each = std::max(each - floor, clock::duration::zero());
    return chosen;
  }

  /// Whether no priority has had more than its share.
  bool is_even() const noexcept { return used_ == decltype(used_){}; }
  void reset() noexcept { *this = {}; }

 private:
  static constexpr std::array strides{1, tuning::priority_ratio, tuning::priority_ratio* tuning::priority_ratio};

  std::array<clock::duration, priority_count> used_{};
  clock::time_point turn_began_ = never;
};

}  // namespace weft::detail
