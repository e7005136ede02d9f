// The thread locks that the running fiber or thread holds. While it waits, they are *listed* in the table of locks.
// That tells others that the holder will take long, and that it is no allocator in the middle of a call, so they park
// instead of blocking the thread on which the holder may have to go on.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/src/api/hook_support.hpp"
#include "runtime/src/base/per_thread.hpp"

namespace weft::detail {

inline constexpr std::uint32_t most_held_locks = 64;
WEFT_DECLARE_PER_THREAD(lock_addresses, std::array<const void*, most_held_locks>);
WEFT_DECLARE_PER_THREAD(locks_without_record, std::uint32_t);

class held_locks {
 public:
  /// A fiber that holds more can't park.
  static constexpr std::uint32_t most = most_held_locks;

  // These stand for glibc's own locks, which other fibers take unseen: one that the program took with flockfile, and
  // one under which glibc calls the program.
  static constexpr char stream_lock = 0, libc_lock = 0;

  static bool any() noexcept { return count() != 0; }
  static bool has(const void* lock) noexcept;
  static bool can_all_be_listed() noexcept;

  static void add(const void* lock) noexcept {
    const std::uint32_t index = count()++;
    if (index < most) [[likely]]
      lock_addresses()[index] = lock;
  }
  /// Returns whether the caller held it. Some programs leave a lock for another thread to release.
  static bool remove(const void* lock) noexcept { return remove_if_latest(lock) || remove_any(lock); }
  static void remove_latest() noexcept { --count(); }
  static bool remove_if_latest(const void* lock) noexcept {
    std::uint32_t& held = count();
    if (held - 1 >= most || lock_addresses()[held - 1] != lock) [[unlikely]]
      return false;
    --held;
    return true;
  }

  /// Gives what `wait()` returns. Other fibers may run on the thread meanwhile.
  template <class Wait>
  static auto list_during(Wait wait) {
    if (!any()) return wait();
    decltype(wait()) outcome{};
    auto keep = [&] { outcome = wait(); };
    list_during([](void* erased) { (*static_cast<decltype(keep)*>(erased))(); }, &keep);
    return outcome;
  }
  static void list_during(void (*wait)(void*), void* argument, std::uint32_t first = 0);

 private:
  static constexpr char unknown_lock = 0;  // one that there was no room for when it was taken

  // A fiber's record has the count, because the scheduler looks at it. The addresses stay with the thread.
  static std::uint32_t& count() noexcept {
    fiber* self = current_fiber_if_any();
    return self ? thread_locks_of(*self) : locks_without_record();
  }
  static bool is_marker(const void* lock) noexcept {
    return lock == &stream_lock || lock == &libc_lock || lock == &unknown_lock;
  }
  static bool remove_any(const void* lock) noexcept;
};

/// Counts a lock as held for a scope, which may be left by an exception.
class holding {
 public:
  explicit holding(const void* lock) noexcept : lock_(lock) { held_locks::add(lock); }
  holding(const holding&) = delete;
  holding& operator=(const holding&) = delete;
  ~holding() { held_locks::remove(lock_); }

 private:
  const void* lock_;
};

}  // namespace weft::detail
