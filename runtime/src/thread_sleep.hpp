#pragma once

#include <poll.h>

#include <cstdint>
#include <weft/clock.hpp>
#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// How a plain thread sleeps in the kernel. Each wake() is consumed by exactly one sleep.
class thread_sleep {
 public:
  /// Returns true once it has consumed a wake-up, and false if the time came or the watched descriptor is ready.
  bool sleep_until(clock::time_point limit) noexcept;
  /// For a wake-up that is known to be on its way.
  void await_wake() noexcept;
  /// The sleeper may destroy this object as soon as it has consumed the wake-up.
  void wake() noexcept;

  /// Makes sleeps end when `interest` is ready, too. They then wait on the eventfd `doorbell` instead of a futex.
  /// Call both only while no wake-up can come.
  void watch(pollfd interest, int doorbell) noexcept {
    watched_ = interest;
    doorbell_ = doorbell;
  }
  void stop_watching() noexcept { doorbell_ = -1; }
  bool watched_is_ready() const noexcept { return doorbell_ >= 0 && watched_.revents != 0; }

 private:
  enum : std::uint32_t { idle, in_kernel, woken };

  bool sleep_on_futex(clock::time_point limit) noexcept;
  bool sleep_in_poll(clock::time_point limit, bool watching) noexcept;

  atomic<std::uint32_t> state_{idle};
  int doorbell_ = -1;
  pollfd watched_{};
};

}  // namespace weft::detail
