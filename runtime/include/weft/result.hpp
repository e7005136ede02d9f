// What a peer or a clock can cause is a value, not an exception.
//
//   if (auto n = conn.read(buffer)) use(*n);
//   else if (n.error() == std::errc::timed_out) ...
#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <system_error>
#include <type_traits>
#include <utility>
#include <weft/detail/compiler_check.hpp>
#include <weft/errno.hpp>

namespace weft {

/// weft's own errors. A deadline gives std::errc::timed_out, and a cancel std::errc::operation_canceled.
enum class errc {
  closed = 1,   ///< The channel is closed and drained, or the peer ended its stream cleanly.
  would_block,  ///< A `try_` call would have had to wait.
  truncated,    ///< The stream ended part-way through what was asked for.
  too_long,     ///< The data is longer than the limit that the caller set.
};

/// The category of errc.
const std::error_category& error_category() noexcept;
/// Found by std::error_code's constructor.
inline std::error_code make_error_code(errc code) noexcept { return {static_cast<int>(code), error_category()}; }

}  // namespace weft

/// Lets an errc convert to a std::error_code.
template <>
struct std::is_error_code_enum<weft::errc> : std::true_type {};

namespace weft {

template <class T>
class result;

namespace detail {

template <class>
inline constexpr bool is_result = false;
template <class T>
inline constexpr bool is_result<result<T>> = true;

// These are defined below, where both kinds of result are complete.
template <class Result, class F>
auto chain(Result&& first, F&& next);
template <class Result, class F>
auto convert_value(Result&& first, F&& convert);

}  // namespace detail

/// Success, or a std::error_code.
template <>
class result<void> {
 public:
  /// It holds nothing on success.
  using value_type = void;

  constexpr result() noexcept = default;
  /// A code of zero is success.
  result(std::error_code error) noexcept : code_(error.value()), category_(&error.category()) {}
  /// Failure.
  result(std::errc error) noexcept : result(std::make_error_code(error)) {}
  /// @overload
  template <class Enum>
    requires std::is_error_code_enum_v<Enum>
  result(Enum error) noexcept : result(std::error_code(error)) {}

  /// Whether it succeeded.
  bool has_value() const noexcept { return code_ == 0; }
  /// The same.
  explicit operator bool() const noexcept { return has_value(); }
  /// Does nothing, for generic code.
  void operator*() const noexcept {}
  /// Throws std::system_error on failure.
  void value() const {
    if (!has_value()) throw std::system_error(error());
  }
  /// The empty code on success.
  std::error_code error() const noexcept { return code_ ? std::error_code(code_, *category_) : std::error_code(); }

  /// On success it is `next()`, which returns a result. A failure is passed on.
  template <class F>
  auto and_then(F&& next) const {
    return detail::chain(*this, std::forward<F>(next));
  }
  /// On success it holds `convert()`. A failure is passed on.
  template <class F>
  auto transform(F&& convert) const {
    return detail::convert_value(*this, std::forward<F>(convert));
  }

 private:
  // Not a std::error_code, whose default constructor is a call into the standard library.
  int code_ = 0;
  const std::error_category* category_ = nullptr;
};

namespace detail {

template <class E>
concept error_like = std::same_as<E, std::error_code> || std::same_as<E, std::errc> || std::is_error_code_enum_v<E>;

// An error is taken for a value only by a result of that very type, so that errors can be sent over a channel.
template <class U, class T>
concept value_for =
    std::same_as<std::remove_cvref_t<U>, T> ||
    (!error_like<std::remove_cvref_t<U>> && !is_result<std::remove_cvref_t<U>> && std::is_constructible_v<T, U>);

/// In weft's category, for a result<T> that was made from a code of zero.
inline constexpr int no_value_code = 100;

struct failure {
  result<void> status;
};

}  // namespace detail

/// A T, or a std::error_code. The members mean what std::expected's do.
template <class T>
class result {
 public:
  /// What it holds on success.
  using value_type = T;

  result()
    requires std::default_initializable<T>
      : value_(std::in_place) {}
  /// Success.
  template <detail::value_for<T> U = T>
  explicit(!std::is_convertible_v<U, T>) result(U&& value) : value_(std::in_place, std::forward<U>(value)) {}
  /// Failure. A code of zero brings no value, so it becomes an error that says so.
  template <detail::error_like E>
    requires(!std::same_as<E, T>)
  result(E error) noexcept : status_(error) {}
  /// For weft's own use.
  result(detail::failure failure) noexcept : status_(failure.status) {}

  /// Whether it succeeded.
  bool has_value() const noexcept { return value_.has_value(); }
  /// The same.
  explicit operator bool() const noexcept { return has_value(); }

  // NOLINTBEGIN(bugprone-unchecked-optional-access): as with std::expected, the caller has checked.
  /// The value, which must be there.
  T& operator*() & noexcept { return *value_; }
  /// @overload
  const T& operator*() const& noexcept { return *value_; }
  /// @overload
  T&& operator*() && noexcept { return *std::move(value_); }
  /// The same.
  T* operator->() noexcept { return std::addressof(*value_); }
  /// @overload
  const T* operator->() const noexcept { return std::addressof(*value_); }
  // NOLINTEND(bugprone-unchecked-optional-access)

  /// Throws std::system_error on failure.
  T& value() & { return require_value(), **this; }
  /// @overload
  const T& value() const& { return require_value(), **this; }
  /// @overload
  T&& value() && { return require_value(), *std::move(*this); }

  /// The value, or `fallback` on failure.
  template <class U = T>
  T value_or(U&& fallback) const& {
    return value_.value_or(std::forward<U>(fallback));
  }
  /// @overload
  template <class U = T>
  T value_or(U&& fallback) && {
    return std::move(value_).value_or(std::forward<U>(fallback));
  }

  /// The empty code on success.
  std::error_code error() const noexcept {
    if (has_value()) return {};
    return status_ ? std::error_code(detail::no_value_code, error_category()) : status_.error();
  }

  /// On success it is `next(value)`, which returns a result. A failure is passed on.
  template <class F>
  auto and_then(F&& next) & {
    return detail::chain(*this, std::forward<F>(next));
  }
  /// @overload
  template <class F>
  auto and_then(F&& next) const& {
    return detail::chain(*this, std::forward<F>(next));
  }
  /// @overload
  template <class F>
  auto and_then(F&& next) && {
    return detail::chain(std::move(*this), std::forward<F>(next));
  }

  /// On success it holds `convert(value)`. A failure is passed on.
  template <class F>
  auto transform(F&& convert) & {
    return detail::convert_value(*this, std::forward<F>(convert));
  }
  /// @overload
  template <class F>
  auto transform(F&& convert) const& {
    return detail::convert_value(*this, std::forward<F>(convert));
  }
  /// @overload
  template <class F>
  auto transform(F&& convert) && {
    return detail::convert_value(std::move(*this), std::forward<F>(convert));
  }

  /// Makes a value in place, and so makes it a success.
  template <class... Args>
  T& emplace(Args&&... args) {
    return value_.emplace(std::forward<Args>(args)...);
  }

  /// Drops any value and holds the failure instead. Unlike assignment, it asks nothing of T.
  void fail(result<void> status) noexcept {
    value_.reset();
    status_ = status;
  }

 private:
  void require_value() const {
    if (!has_value()) throw std::system_error(error());
  }

  std::optional<T> value_;
  result<void> status_;
};

namespace detail {

template <class T>
result<T> failed_with(result<void> status) noexcept {
  if constexpr (std::is_void_v<T>) {
    return status;
  } else {
    return failure{status};
  }
}

/// What `f()` returns, as a success.
template <class F, class T = std::remove_cvref_t<std::invoke_result_t<F>>>
result<T> success_of(F&& f) {
  if constexpr (std::is_void_v<T>) {
    return std::forward<F>(f)(), result<void>();
  } else {
    return result<T>(std::forward<F>(f)());
  }
}

template <class Result, class F>
decltype(auto) call_with_value(Result&& holder, F&& f) {
  if constexpr (std::is_void_v<typename std::remove_cvref_t<Result>::value_type>) {
    return std::invoke(std::forward<F>(f));
  } else {
    return std::invoke(std::forward<F>(f), *std::forward<Result>(holder));
  }
}

template <class Result, class F>
auto chain(Result&& first, F&& next) {
  using second = std::remove_cvref_t<decltype(call_with_value(std::forward<Result>(first), std::forward<F>(next)))>;
  static_assert(is_result<second>, "and_then takes a function that returns a result; transform takes any other");
  if (!first) return failed_with<typename second::value_type>(first.error());
  return second(call_with_value(std::forward<Result>(first), std::forward<F>(next)));
}

template <class Result, class F>
auto convert_value(Result&& first, F&& convert) {
  auto call = [&]() -> decltype(auto) {
    return call_with_value(std::forward<Result>(first), std::forward<F>(convert));
  };
  return first ? success_of(call) : failed_with<std::remove_cvref_t<decltype(call())>>(first.error());
}

}  // namespace detail
}  // namespace weft
