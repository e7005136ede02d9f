// Failures that no caller will ever see are logged.
#pragma once

#include <exception>
#include <functional>
#include <system_error>
#include <type_traits>
#include <utility>
#include <weft/result.hpp>

namespace weft::detail {

/// `source` is the subject of the message, such as "a task".
void log_uncollected(const char* source, const std::exception_ptr& error) noexcept;
/// It leaves out interrupts and errc::closed, which are how fibers usually end. A peer can cause any number of the
/// others, so their rate is bounded.
void log_uncollected(const char* source, std::error_code error) noexcept;

template <class T>
void log_if_failed(const char* source, const T& dropped) noexcept {
  if constexpr (is_result<T>) {
    if (!dropped) return log_uncollected(source, dropped.error());
    if constexpr (is_result<typename T::value_type>) log_if_failed(source, *dropped);
  }
}

/// Calls a function whose value nobody takes.
template <class F, class... Args>
[[gnu::always_inline]] inline void call_and_drop(const char* source, F&& f, Args&&... args) {
  if constexpr (is_result<std::remove_cvref_t<std::invoke_result_t<F, Args...>>>) {
    log_if_failed(source, std::invoke(std::forward<F>(f), std::forward<Args>(args)...));
  } else {
    static_cast<void>(std::invoke(std::forward<F>(f), std::forward<Args>(args)...));
  }
}

}  // namespace weft::detail
