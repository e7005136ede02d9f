// Does something at a steady rate.
//
//   weft::ticker every(100ms);
//   while (every.wait()) flush();
#pragma once

#include <chrono>
#include <weft/clock.hpp>
#include <weft/detail/atomic.hpp>
#include <weft/result.hpp>

namespace weft {

/// Ticks fall on whole periods from its making, however long the work between them takes. Of those that passed
/// unawaited, one is delivered at once and the rest are skipped. Each tick goes to one waiter.
class ticker {
 public:
  /// Throws std::invalid_argument unless the period is above zero.
  template <class Rep, class Period>
  explicit ticker(std::chrono::duration<Rep, Period> period)
      : period_(checked(detail::saturate(period))), next_(detail::to_time_point(period_)) {}

  /// A wait that is interrupted leaves the tick for the next.
  [[nodiscard]] result<void> wait();
  /// Takes a tick that is due, or fails with errc::would_block.
  [[nodiscard]] result<void> try_wait() noexcept;
  /// When the next tick is due, which may have passed.
  clock::time_point next_tick() const noexcept { return next_.load(detail::relaxed); }

 private:
  static clock::duration checked(clock::duration period);

  clock::duration period_;
  detail::atomic<clock::time_point> next_;
};

}  // namespace weft
