#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <weft/clock.hpp>
#include <weft/options.hpp>
#include <weft/result.hpp>

/// What a fiber can do to itself. A plain thread counts as a fiber of its own.
namespace weft::this_fiber {

/// Lets the worker's other fibers run first.
void yield();

/// Sleeps, and never wakes early unless it is interrupted.
result<void> sleep_until(clock::time_point when);
/// @overload
template <class Clock, class Duration>
result<void> sleep_until(std::chrono::time_point<Clock, Duration> when) {
  for (;;)
    if (const result<void> slept = sleep_until(detail::to_time_point(when));
        !slept || !detail::has_own_pace<Clock> || detail::has_come(when))
      return slept;
}
/// The same for a time from now.
template <class Rep, class Period>
result<void> sleep_for(std::chrono::duration<Rep, Period> span) {
  return sleep_until(detail::to_time_point(span));
}

/// Unique in the process, and 0 on a plain thread.
std::uint64_t id() noexcept;
/// Empty unless it was given one.
std::string name();
/// Names it in dumps, traces and messages.
void set_name(std::string_view name);

/// Takes effect at once, without a switch. Tasks that it spawns from now on inherit it.
void set_priority(priority level) noexcept;
/// The priority that it has now.
priority get_priority() noexcept;

/// For long computations: yields if the fiber's time slice is used up, and fails if it is interrupted.
[[nodiscard]] result<void> checkpoint();
/// A token that is stopped when the fiber is cancelled, for code that knows only the standard library.
std::stop_token stop_token();
/// The time until the deadline in force, which is never negative, or nothing if there is none.
std::optional<clock::duration> time_left() noexcept;
/// Bytes of stack below the caller. It is zero on a stack that a library has allocated for a coroutine.
std::size_t stack_left() noexcept;

}  // namespace weft::this_fiber
