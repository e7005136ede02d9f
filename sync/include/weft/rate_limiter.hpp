// Limits how often something is done.
//
//   weft::rate_limiter calls(100, 10);  // a hundred a second, and ten at once after a pause
//   while (calls.acquire()) call_partner();
#pragma once

#include <cstddef>
#include <mutex>
#include <weft/clock.hpp>
#include <weft/detail/wait_list.hpp>
#include <weft/result.hpp>

namespace weft {

/// A token bucket, which starts full. Waiters are served in order, and nobody overtakes them. A wait that is
/// interrupted takes no token. A waiter gets its tokens when they are due, however late it runs, so busy workers don't
/// lower the rate. A caller that was woken late makes up for as much as 2 ms in its next calls.
class rate_limiter {
 public:
  /// Throws std::invalid_argument unless `per_second` is finite and above zero, and `burst` is from 1 to 10^15.
  rate_limiter(double per_second, std::ptrdiff_t burst);
  rate_limiter(const rate_limiter&) = delete;
  rate_limiter& operator=(const rate_limiter&) = delete;
  ~rate_limiter() { others_.retire(lock_); }

  /// Waits for `tokens`, or fails when interrupted. Throws std::invalid_argument unless they are from 0 to the burst.
  [[nodiscard]] result<void> acquire(std::ptrdiff_t tokens = 1);
  /// Fails with errc::would_block instead of waiting.
  [[nodiscard]] result<void> try_acquire(std::ptrdiff_t tokens = 1);

 private:
  struct request;

  double checked(std::ptrdiff_t tokens) const;
  clock::time_point time_of(double wanted) const noexcept;
  void take_at(double wanted, clock::time_point when, clock::time_point now) noexcept;
  void fill_until(clock::time_point when) noexcept;
  bool take_unless_others_wait(double wanted, clock::time_point now) noexcept;
  void serve_line(clock::time_point now, detail::wakeups& woken) noexcept;
  void advance_line(detail::wakeups& woken) noexcept;
  result<void> wait_in_line(request& own, std::unique_lock<detail::spin_lock>& guard, detail::wakeups& woken) noexcept;

  const double per_second_;
  const std::ptrdiff_t burst_;
  detail::spin_lock lock_;
  request* first_ = nullptr;  // the oldest waiter, which alone has a timer
  detail::wait_list others_;
  double tokens_;
  clock::time_point filled_until_ = clock::now();
  clock::duration lateness_{};  // of the last waiter, less what has been made up since
};

}  // namespace weft
