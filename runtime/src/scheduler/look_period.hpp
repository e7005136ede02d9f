#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <weft/clock.hpp>

namespace weft::detail {

/// How long the watcher sleeps between two looks, which is how late it may notice a fiber that gets stuck.
///
/// A look costs about as much as a small request, so beside a trickle of those it looks less often. It doesn't stop,
/// because starting again costs a system call on the way to a fiber.
class look_period {
 public:
  static constexpr clock::duration shortest = std::chrono::milliseconds(1);
  static constexpr clock::duration longest = std::chrono::milliseconds(8);

  /// `turns` were given since the last look. Workers with short turns are mostly found asleep, however many those are.
  clock::duration next(bool any_worker_is_awake, std::uint64_t turns) noexcept {
    const bool is_steady = turns >= turns_worth_a_look * static_cast<std::uint64_t>(period_ / shortest);
    return period_ = any_worker_is_awake || is_steady ? shortest : std::min(2 * period_, longest);
  }

 private:
  static constexpr std::uint64_t turns_worth_a_look = 3;

  clock::duration period_ = shortest;
};

}  // namespace weft::detail
