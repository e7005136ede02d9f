#include "runtime/src/base/thread_sleep.hpp"

#include <algorithm>

#include "runtime/src/base/clock.hpp"
#include "runtime/src/base/futex.hpp"
#include "runtime/src/base/system_call.hpp"

namespace weft::detail {

bool thread_sleep::sleep_until(clock::time_point limit) noexcept {
  return watched_.empty() ? sleep_on_futex(limit) : sleep_in_poll(limit, true);
}

void thread_sleep::await_wake() noexcept {
  while (!(watched_.empty() ? sleep_on_futex(never) : sleep_in_poll(never, false))) continue;
}

bool thread_sleep::watched_is_ready() const noexcept {
  return !watched_.empty() && (was_nudged_ || std::ranges::any_of(watched_.subspan(1), &pollfd::revents));
}

// The wake-up eventfd adds up what is written. A wake-up writes one, and there is never a second before that is read.
void thread_sleep::nudge(int wakeup_fd) noexcept {
  const std::uint64_t two = 2;
  system_call(SYS_write, wakeup_fd, &two, sizeof two);
}

void thread_sleep::wake() noexcept {
  const int wakeup_fd = watched_.empty() ? -1 : watched_[0].fd;
  // Release: pairs with the sleeper's acquire. It is the last touch of this object: a futex call only uses the address.
  const std::uint32_t before = state_.exchange(woken, release);
  if (wakeup_fd >= 0) {
    ring_eventfd(wakeup_fd);
  } else if (before == in_kernel) {
    futex_wake_all(&state_);
  }
}

bool thread_sleep::sleep_on_futex(clock::time_point limit) noexcept {
  for (bool timed_out = false;;) {
    if (state_.exchange(timed_out ? idle : in_kernel, acquire) == woken) {
      state_.store(idle, relaxed);
      return true;
    }
    if (timed_out) return false;
    timed_out = futex_wait(state_, in_kernel, limit);
  }
}

bool thread_sleep::sleep_in_poll(clock::time_point limit, bool watching) noexcept {
  timespec span = to_timespec(less_kernel_slack(time_until(limit)));
  const std::size_t count = watching ? watched_.size() : 1;
  sleep_known_to_tsan(
      [&] { return system_call(SYS_ppoll, watched_.data(), count, limit == never ? nullptr : &span, nullptr, 0UL); });
  // Only the wake-up eventfd counts as the wake-up: its owner may close it next, so the waker must be done with its
  // number.
  std::uint64_t rings = 0;
  if (watched_[0].revents == 0 || system_call(SYS_read, watched_[0].fd, &rings, sizeof rings) < 0) return false;
  if (rings > 1) was_nudged_ = true;
  if (rings % 2 == 0) return false;
  state_.exchange(idle, acquire);
  return true;
}

}  // namespace weft::detail
