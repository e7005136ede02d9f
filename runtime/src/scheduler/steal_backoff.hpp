#pragma once

#include <algorithm>
#include <weft/clock.hpp>

namespace weft::detail {

/// How long a worker that has run dry leaves its peers' queues alone.
///
/// A stolen fiber drags its stack and its channels to another core. If it parks again at once, as one that feeds a
/// slower reader does, that costs its owner more than running it would have. So each such steal puts the next off.
class steal_backoff {
 public:
  void stole(clock::time_point now) noexcept { worthwhile_after_ = now + worthwhile_run; }

  /// Call it once each time that the worker runs dry.
  clock::duration next(clock::time_point now, clock::duration longest) noexcept {
    delay_ = now < worthwhile_after_ ? std::min(2 * delay_ + step, longest) : clock::duration::zero();
    return delay_;
  }

 private:
  static constexpr clock::duration worthwhile_run = std::chrono::microseconds(10);
  static constexpr clock::duration step = std::chrono::microseconds(1);

  clock::time_point worthwhile_after_;
  clock::duration delay_{};
};

}  // namespace weft::detail
