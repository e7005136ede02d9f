// A flag that can be waited for.
//
//   weft::event ready;
//   weft::go([&] { load(), ready.set(); });
//   if (ready.wait()) use();
#pragma once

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
  ~event() { waiters_.retire(lock_); }

  /// Every wait that is under way succeeds, even if reset() follows at once.
  void set() noexcept;
  /// Makes later waits wait again.
  void reset() noexcept { set_.store(false, detail::relaxed); }
  /// Never waits.
  // Acquire: pairs with the release in set().
  bool is_set() const noexcept { return set_.load(detail::acquire); }

  /// Returns once it is set, or fails when interrupted.
  [[nodiscard]] result<void> wait() noexcept;

 private:
  friend struct detail::access;

  detail::atomic<bool> set_{false};
  detail::spin_lock lock_;
  detail::wait_list waiters_;
};

}  // namespace weft
