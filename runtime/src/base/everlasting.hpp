#pragma once

namespace weft::detail {

template <class T>
union never_destroyed {
  constexpr never_destroyed() : value() {}
  ~never_destroyed() {}
  T value;
};

// Not a function's static: that has a guard, and a thread that waits at a guard has its `errno` changed.
template <class T>
constinit never_destroyed<T> everlasting_storage;

/// The one `T`. Getting it never allocates or waits, and it is never destroyed, so fibers and destructors may use it
/// during exit.
template <class T>
T& everlasting() noexcept {
  return everlasting_storage<T>.value;
}

}  // namespace weft::detail
