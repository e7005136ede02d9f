#pragma once

#include <poll.h>

#include <cstdint>
#include <span>
#include <weft/clock.hpp>
#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// How a plain thread sleeps in the kernel. Each wake() is consumed by exactly one sleep.
class thread_sleep {
 public:
  /// Returns true once it has consumed a wake-up, and false if the time came or a watched descriptor is ready.
  bool sleep_until(clock::time_point limit) noexcept;
  /// For a wake-up that is known to be on its way.
  void await_wake() noexcept;
  /// The sleeper may destroy this object as soon as it has consumed the wake-up.
  void wake() noexcept;

  /// Makes sleeps end when one of `set` is ready, too. The first is an eventfd, which then takes the
  /// place of the futex. An empty set ends that. Call it only while no wake-up can come.
  void watch(std::span<pollfd> set) noexcept { watched_ = set, was_nudged_ = false; }
  bool watched_is_ready() const noexcept;
  /// Ends a sleep as a ready descriptor would. It is no wake-up, and a signal handler may call it.
  static void nudge(int wakeup_fd) noexcept;

 private:
  enum : std::uint32_t { idle, in_kernel, woken };

  bool sleep_on_futex(clock::time_point limit) noexcept;
  bool sleep_in_poll(clock::time_point limit, bool watching) noexcept;

  atomic<std::uint32_t> state_{idle};
  bool was_nudged_ = false;
  std::span<pollfd> watched_;
};

}  // namespace weft::detail
