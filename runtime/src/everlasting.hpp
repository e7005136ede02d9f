#pragma once

namespace weft::detail {

/// The one `T`. Getting it never allocates, and it is never destroyed, so fibers and destructors may use it during
/// exit.
template <class T>
const T& everlasting() noexcept {
  static constinit const union holder {
    constexpr holder() : value() {}
    ~holder() {}
    T value;
  } held;
  return held.value;
}

}  // namespace weft::detail
