// Times as libc's calls take them.
#pragma once

#include <ctime>
#include <optional>
#include <utility>
#include <weft/clock.hpp>

namespace weft::detail {

inline bool has_valid_fraction(const timespec& time) noexcept {
  return time.tv_nsec >= 0 && time.tv_nsec < std::nano::den;
}

/// Whether the kernel would take it as a time to wait.
inline bool is_valid(const timespec& span) noexcept { return span.tv_sec >= 0 && has_valid_fraction(span); }

inline clock::time_point time_after(const timespec& span) noexcept {
  const clock::time_point seconds_later = to_time_point(std::chrono::seconds(span.tv_sec));
  return saturating_add(seconds_later, std::chrono::nanoseconds(span.tv_nsec));
}

/// A time on one of libc's clocks, or none. Such a clock may be set back, so a wait that has timed out asks again.
struct libc_deadline {
  /// Whether libc's locks and condition variables would take it.
  bool is_valid() const noexcept {
    return (source == CLOCK_REALTIME || source == CLOCK_MONOTONIC) && (!when || has_valid_fraction(*when));
  }
  bool has_come() const noexcept { return when && !time_left(); }
  clock::time_point on_wefts_clock() const noexcept {
    return when ? time_after(time_left().value_or(timespec{})) : never;
  }

  std::optional<timespec> time_left() const noexcept {
    timespec now{};
    clock_gettime(source, &now);
    if (std::pair(when->tv_sec, when->tv_nsec) <= std::pair(now.tv_sec, now.tv_nsec)) return std::nullopt;
    const bool borrows = when->tv_nsec < now.tv_nsec;
    return timespec{when->tv_sec - now.tv_sec - borrows, when->tv_nsec - now.tv_nsec + (borrows ? std::nano::den : 0)};
  }

  clockid_t source = CLOCK_REALTIME;
  const timespec* when = nullptr;
};

}  // namespace weft::detail
