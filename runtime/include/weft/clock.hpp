#pragma once

#include <algorithm>
#include <chrono>
#include <type_traits>
#include <weft/detail/compiler_check.hpp>

namespace weft {

/// The one clock behind every sleep and deadline. It is steady, and its time points are std::chrono::steady_clock's.
struct clock {
  using duration = std::chrono::steady_clock::duration;      ///< Nanoseconds.
  using rep = duration::rep;                                 ///< Their count.
  using period = duration::period;                           ///< Their unit.
  using time_point = std::chrono::steady_clock::time_point;  ///< Shared with steady_clock.
  static constexpr bool is_steady = true;                    ///< It never jumps back.

  /// CLOCK_MONOTONIC, or in a simulation its virtual time.
  static time_point now() noexcept;
};

namespace detail {

inline constexpr clock::time_point never = clock::time_point::max();

/// Any duration in the clock's own unit, rounded up. What is too long becomes the longest, and what is negative or not
/// a number becomes zero, so that `hours::max()` waits instead of wrapping round.
template <class Rep, class Period>
constexpr clock::duration saturate(std::chrono::duration<Rep, Period> span) noexcept {
  using rough = std::chrono::duration<double, clock::period>;
  constexpr double longest = 9.2e18;  // just under 2^63, by more than a double's rounding
  const double ticks = rough(span).count();
  if (!(ticks > 0)) return clock::duration::zero();
  if (ticks >= longest) return clock::duration::max();
  if constexpr (std::is_convertible_v<decltype(span), clock::duration>) {
    return span;
  } else {
    return std::chrono::ceil<clock::duration>(rough(ticks));
  }
}

constexpr clock::time_point saturating_add(clock::time_point start, clock::duration span) noexcept {
  return span >= never - start ? never : start + span;
}

template <class Rep, class Period>
clock::time_point to_time_point(std::chrono::duration<Rep, Period> from_now) noexcept {
  return saturating_add(clock::now(), saturate(from_now));
}

template <class Clock>
inline constexpr bool is_wefts_clock = std::is_same_v<Clock, std::chrono::steady_clock> || std::is_same_v<Clock, clock>;

/// A time on another clock is turned into a distance, so a later jump of that clock changes nothing.
template <class Clock, class Duration>
clock::time_point to_time_point(std::chrono::time_point<Clock, Duration> when) noexcept {
  if constexpr (is_wefts_clock<Clock>) {
    return clock::time_point(saturate(when.time_since_epoch()));
  } else {
    using wide = std::chrono::duration<long double, clock::period>;
    return to_time_point(wide(when.time_since_epoch()) - wide(Clock::now().time_since_epoch()));
  }
}

bool is_time_simulated() noexcept;

/// For a wait that has timed out. Another clock may be slower than weft's, or have been set back. In a simulation it
/// stays real, and isn't asked.
template <class Clock, class Duration>
bool has_come(std::chrono::time_point<Clock, Duration> when) noexcept {
  using wide = std::chrono::duration<long double, clock::period>;
  return is_wefts_clock<Clock> || wide(Clock::now().time_since_epoch()) >= wide(when.time_since_epoch()) ||
         is_time_simulated();
}

/// Repeats `attempt(limit on weft's clock)` until it returns true, or `when` has come.
template <class Clock, class Duration>
bool attempt_until(std::chrono::time_point<Clock, Duration> when, auto attempt) {
  while (!attempt(to_time_point(when)))
    if (has_come(when)) return false;
  return true;
}

/// Whether a sleep, a select or a deadline asks that clock again. The wall clock runs as fast as weft's, and its jumps
/// don't move them.
template <class Clock>
inline constexpr bool has_own_pace = !is_wefts_clock<Clock> && !std::is_same_v<Clock, std::chrono::system_clock>;

/// A time on a clock that has its own pace, or nothing. What it comes to on weft's clock is only an estimate.
class other_clock_time {
 public:
  constexpr other_clock_time() noexcept = default;
  template <class Rep, class Period>
  explicit other_clock_time(std::chrono::duration<Rep, Period> /*on_wefts_clock*/) noexcept {}
  template <class Clock, class Duration>
  explicit other_clock_time(std::chrono::time_point<Clock, Duration> when) noexcept {
    if constexpr (has_own_pace<Clock>) {
      since_epoch_ = when.time_since_epoch() < Duration::zero()
                         ? -saturate(-std::chrono::duration<double>(when.time_since_epoch()))
                         : saturate(when.time_since_epoch());
      if (since_epoch_ != clock::duration::max()) put_off_ = ask<Clock>;
    }
  }

  explicit operator bool() const noexcept { return put_off_ != nullptr; }
  /// A later estimate if this one has passed and the time has not come. Otherwise it is the same one.
  clock::time_point put_off(clock::time_point estimate) const noexcept {
    return put_off_ && estimate <= clock::now() ? put_off_(since_epoch_, estimate) : estimate;
  }

 private:
  template <class Clock>
  static clock::time_point ask(clock::duration since_epoch, clock::time_point estimate) noexcept {
    constexpr std::chrono::milliseconds least_delay(1);  // so that a clock that has stopped just short causes no spin
    const std::chrono::time_point<Clock, clock::duration> when(since_epoch);
    return has_come(when) ? estimate : std::max(to_time_point(when), to_time_point(least_delay));
  }

  clock::time_point (*put_off_)(clock::duration, clock::time_point) noexcept = nullptr;
  clock::duration since_epoch_{};
};

/// A duration from now, or a time point.
template <class T>
concept time_limit = requires(T limit) { detail::to_time_point(limit); };

}  // namespace detail
}  // namespace weft
