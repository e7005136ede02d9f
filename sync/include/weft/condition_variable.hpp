// Waits for a change to something that a lock guards.
//
//   std::unique_lock guard(lock);
//   changed.wait(guard, [&] { return !queue.empty(); });
#pragma once

#include <chrono>
#include <condition_variable>
#include <weft/clock.hpp>
#include <weft/detail/misuse.hpp>
#include <weft/detail/wait_list.hpp>
#include <weft/mutex.hpp>
#include <weft/result.hpp>

namespace weft {

/// As std::condition_variable, and only wait_interruptibly() is interruptible. It takes any lock whose unlock() doesn't
/// wait, such as a std::unique_lock or std::shared_lock of a weft mutex. It never wakes spuriously, wakes the oldest
/// waiter first, and may be destroyed once every waiter has been notified.
class condition_variable {
 public:
  constexpr condition_variable() noexcept = default;
  condition_variable(const condition_variable&) = delete;
  condition_variable& operator=(const condition_variable&) = delete;
  ~condition_variable() { waiters_.retire(lock_); }

  /// Wakes the oldest waiter, if there is one.
  void notify_one() noexcept;
  /// Wakes all who wait now.
  void notify_all() noexcept;

  /// Unlocks `held`, waits to be notified, and locks it again.
  template <class Lock>
  void wait(Lock& held) {
    wait_by(held, detail::never);
  }
  /// The same until `is_met()`.
  template <class Lock, class Predicate>
  void wait(Lock& held, Predicate is_met) {
    while (!is_met()) wait(held);
  }

  /// The same, but gives up at `when`. If that clock lags behind weft's, the wait may end before, with `no_timeout`.
  template <class Lock, class Clock, class Duration>
  std::cv_status wait_until(Lock& held, std::chrono::time_point<Clock, Duration> when) {
    const bool has_timed_out = !wait_by(held, detail::to_time_point(when)) && detail::has_come(when);
    return has_timed_out ? std::cv_status::timeout : std::cv_status::no_timeout;
  }
  /// Returns the last answer of `is_met()`.
  template <class Lock, class Clock, class Duration, class Predicate>
  bool wait_until(Lock& held, std::chrono::time_point<Clock, Duration> when, Predicate is_met) {
    while (!is_met())
      if (wait_until(held, when) == std::cv_status::timeout) return is_met();
    return true;
  }

  /// As wait_until(), for a time from now.
  template <class Lock, class Rep, class Period>
  std::cv_status wait_for(Lock& held, std::chrono::duration<Rep, Period> span) {
    return wait_until(held, detail::to_time_point(span));
  }
  /// @overload
  template <class Lock, class Rep, class Period, class Predicate>
  bool wait_for(Lock& held, std::chrono::duration<Rep, Period> span, Predicate is_met) {
    return wait_until(held, detail::to_time_point(span), std::move(is_met));
  }

  /// Waits until `is_met()`, or fails when interrupted. Either way `held` is locked again. A wait that fails has used
  /// up no notification.
  template <class Lock, class Predicate>
  [[nodiscard]] result<void> wait_interruptibly(Lock& held, Predicate is_met) {
    result<void> status = interrupt_of_caller();
    while (status && !is_met()) status = wait_once(held, detail::never, true).error();
    return status;
  }

 private:
  template <class Lock>
  bool wait_by(Lock& held, clock::time_point limit) {
    return *wait_once(held, limit, false);
  }
  /// Gives whether it was notified.
  template <class Lock>
  result<bool> wait_once(Lock& held, clock::time_point limit, bool can_interrupt) {
    if constexpr (requires { held.owns_lock(); })
      if (!held.owns_lock()) detail::misuse("a wait on a condition_variable with a lock that isn't held");
    const result<bool> notified =
        unlock_and_wait([](void* lock) { static_cast<Lock*>(lock)->unlock(); }, &held, limit, can_interrupt);
    held.lock();
    return notified;
  }
  result<bool> unlock_and_wait(void (*unlock)(void*), void* held, clock::time_point limit, bool can_interrupt) noexcept;
  static result<void> interrupt_of_caller() noexcept;

  detail::spin_lock lock_;
  detail::wait_list waiters_;
};

}  // namespace weft
