// Sleeps run their full time. Callers take a failure for EINTR and sleep again, so one that a cancel ended would spin.
#include "io/hook/hooked_call.hpp"
#include "io/hook/real_calls.hpp"
#include "runtime/src/base/clock.hpp"
#include "runtime/src/wait/waiter.hpp"

namespace weft::detail {

namespace {

int park_for(const timespec& span) noexcept {
  const pin on_this_thread;
  fiber& self = current_fiber();
  const clock::time_point until = time_after(span);
  if (has_passed(until)) {
    this_fiber::yield();
    return 0;
  }
  const hooked_wait waiting(self);
  waiter wait(self, {.action = "sleep", .ends_by = wait_end::time}, uninterruptible, until);
  wait.open();
  wait.park();
  return 0;
}

// The clock may be set back meanwhile.
int park_until(clockid_t source, const timespec& when) noexcept {
  for (timespec now; clock_gettime(source, &now) == 0;) {
    timespec left{when.tv_sec - now.tv_sec, when.tv_nsec - now.tv_nsec};
    if (left.tv_nsec < 0) left = {left.tv_sec - 1, left.tv_nsec + std::nano::den};
    if (left.tv_sec < 0) break;
    park_for(left);
  }
  return 0;
}

bool may_park_for(const timespec* span) noexcept { return span && is_valid(*span) && may_park(); }

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK unsigned sleep(unsigned seconds) {
  return may_park() ? static_cast<unsigned>(park_for({seconds, 0})) : real::sleep(seconds);
}

WEFT_HOOK int usleep(useconds_t microseconds) {
  return may_park() ? park_for(to_timespec(std::chrono::microseconds(microseconds))) : real::usleep(microseconds);
}

WEFT_HOOK int nanosleep(const timespec* span, timespec* left) {
  return may_park_for(span) ? park_for(*span) : real::nanosleep(span, left);
}

WEFT_HOOK int thrd_sleep(const timespec* span, timespec* left) {
  return may_park_for(span) ? park_for(*span) : real::thrd_sleep(span, left);
}

WEFT_HOOK int clock_nanosleep(clockid_t source, int flags, const timespec* time, timespec* left) {
  const bool keeps_real_time =
      source == CLOCK_MONOTONIC || source == CLOCK_REALTIME || source == CLOCK_BOOTTIME || source == CLOCK_TAI;
  if (!keeps_real_time || !may_park_for(time)) return real::clock_nanosleep(source, flags, time, left);
  return flags & TIMER_ABSTIME ? park_until(source, *time) : park_for(*time);
}
