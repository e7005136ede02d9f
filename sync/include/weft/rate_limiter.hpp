// Limits how often something is done.
//
//   weft::rate_limiter calls(100, 10);  // a hundred a second, and ten at once after a pause
//   while (calls.acquire()) call_partner();
#pragma once

#include <cstddef>
#include <weft/clock.hpp>
#include <weft/detail/spin_lock.hpp>
#include <weft/result.hpp>
#include <weft/semaphore.hpp>

namespace weft {

/// A token bucket, which starts full. Waiters are served in order, and nobody overtakes them. A wait that is
/// interrupted takes no token. Waiters that were woken late make up for as much as 2 ms, so that a small burst doesn't
/// lower the rate.
class rate_limiter {
 public:
  /// Throws std::invalid_argument unless `per_second` is finite and above zero, and `burst` is from 1 to 10^15.
  rate_limiter(double per_second, std::ptrdiff_t burst);

  /// Waits for `tokens`, or fails when interrupted. Throws std::invalid_argument unless they are from 0 to the burst.
  [[nodiscard]] result<void> acquire(std::ptrdiff_t tokens = 1);
  /// Fails with errc::would_block instead of waiting.
  [[nodiscard]] result<void> try_acquire(std::ptrdiff_t tokens = 1);

 private:
  double checked(std::ptrdiff_t tokens) const;
  clock::time_point time_of(double wanted) const noexcept;
  void take_at(double wanted, clock::time_point when, clock::time_point now) noexcept;
  void fill_until(clock::time_point when) noexcept;
  bool take_unless_others_wait(double wanted, clock::time_point now) noexcept;
  result<void> take_in_turn(double wanted, clock::time_point arrival);

  const double per_second_;
  const std::ptrdiff_t burst_;
  semaphore turn_{1};  // its holder sleeps until its tokens are there
  detail::spin_lock lock_;
  std::size_t waiters_ = 0;
  double tokens_;
  clock::time_point filled_until_ = clock::now();
  clock::duration lateness_{};  // of the last waiter, less what has been made up since
};

}  // namespace weft
