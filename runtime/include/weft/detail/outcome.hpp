#pragma once

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <weft/detail/compiler_check.hpp>

namespace weft::detail {

/// Holds what a function returned, be that a value, a reference or nothing.
template <class R>
class outcome {
 public:
  template <class Body>
  void store_result_of(Body&& body) {
    if constexpr (std::is_void_v<R>) {
      body();
    } else if constexpr (std::is_reference_v<R>) {
      R referent = body();
      value_ = std::addressof(referent);
    } else {
      value_.emplace(body());
    }
  }

  /// Null unless the function has returned an object.
  const auto* peek() const noexcept { return value_ ? std::addressof(*value_) : nullptr; }

  /// Only after the function has returned.
  R take() {
    // NOLINTBEGIN(bugprone-unchecked-optional-access)
    if constexpr (std::is_reference_v<R>) {
      return static_cast<R>(**value_);
    } else if constexpr (!std::is_void_v<R>) {
      return std::move(*value_);
    }
    // NOLINTEND(bugprone-unchecked-optional-access)
  }

 private:
  using stored = std::conditional_t<std::is_void_v<R> || std::is_reference_v<R>, std::add_pointer_t<R>, R>;
  std::optional<std::remove_const_t<stored>> value_;
};

}  // namespace weft::detail
