// A flag that can be waited for.
//
//   weft::event ready;
//   weft::go([&] { load(), ready.set(); });
//   if (ready.wait()) use();
#pragma once

#include <cstdint>
#include <weft/clock.hpp>
#include <weft/detail/access.hpp>
#include <weft/detail/wait_list.hpp>
#include <weft/result.hpp>

namespace weft {

/// It stays set until it is reset. It may be destroyed as soon as wait() has returned.
class event {
 public:
  constexpr event() noexcept = default;
  event(const event&) = delete;
  event& operator=(const event&) = delete;
  ~event() {
    waiters_.retire(lock_);
    if (stripes_.load(detail::relaxed)) retire_stripes();
  }

  /// Every wait that is under way succeeds, even if reset() follows at once.
  void set() noexcept;
  /// Makes later waits wait again.
  void reset() noexcept;
  /// Never waits.
  // Acquire: pairs with the release in set().
  bool is_set() const noexcept { return set_.load(detail::acquire); }

  /// Returns once it is set, or fails when interrupted.
  [[nodiscard]] result<void> wait() noexcept;

 private:
  friend struct detail::access;

  struct striped_waiters;

  /// The list that the caller should wait in, and its lock.
  detail::wait_seat seat() noexcept;
  bool was_set_since(const detail::wait_seat& made) const noexcept {
    return sets_.load(detail::acquire) != made.sets_seen;
  }
  void add_stripes() noexcept;
  void retire_stripes() noexcept;

  detail::atomic<bool> set_{false};
  detail::spin_lock lock_;
  detail::atomic<std::uint8_t> waits_since_set_{0};  // roughly
  detail::atomic<std::uint32_t> sets_{0};            // written under the lock. It wraps round
  detail::wait_list waiters_;
  detail::atomic<striped_waiters*> stripes_{nullptr};  // owned
};

}  // namespace weft
