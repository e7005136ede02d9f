// Sleeps run their full time. Callers take a failure for EINTR and sleep again, so one that a cancel ended would spin.
#include <weft/this_fiber.hpp>

#include "io/hook/base/libc_time.hpp"
#include "io/hook/base/parking.hpp"
#include "io/hook/base/real_calls.hpp"
#include "io/hook/base/user_memory.hpp"
#include "runtime/src/base/clock.hpp"
#include "runtime/src/wait/waiter.hpp"

namespace weft::detail {

namespace {

void park_until(clock::time_point until) noexcept {
  const parking_scope parked;
  if (has_passed(until)) return this_fiber::yield();
  waiter wait(current_fiber(), {.action = "sleep", .ends_by = wait_end::time}, uninterruptible, until);
  wait.open();
  wait.park();
}

auto sleep_for(call_site site, const timespec* span, auto libcs_own) {
  if (is_hooked() && !(is_readable(span) && is_valid(*span))) return libcs_own();
  return park_or_block(site, [&] { return park_until(time_after(*span)), decltype(libcs_own()){}; }, libcs_own);
}

int sleep_until(call_site site, const libc_deadline& limit, auto libcs_own) {
  if (is_hooked() && !(is_readable(limit.when) && is_valid(*limit.when))) return libcs_own();
  auto park = [&] {
    while (!limit.has_come()) park_until(limit.on_wefts_clock());
    return 0;
  };
  return park_or_block(site, park, libcs_own);
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK unsigned sleep(unsigned seconds) {
  const timespec span{seconds, 0};
  return sleep_for(WEFT_SITE, &span, [&] { return real::sleep(seconds); });
}

WEFT_HOOK int usleep(useconds_t microseconds) {
  const timespec span = to_timespec(std::chrono::microseconds(microseconds));
  return sleep_for(WEFT_SITE, &span, [&] { return real::usleep(microseconds); });
}

WEFT_HOOK int nanosleep(const timespec* span, timespec* left) {
  return sleep_for(WEFT_SITE, span, [&] { return real::nanosleep(span, left); });
}

WEFT_HOOK int thrd_sleep(const timespec* span, timespec* left) {
  return sleep_for(WEFT_SITE, span, [&] { return real::thrd_sleep(span, left); });
}

WEFT_HOOK int clock_nanosleep(clockid_t source, int flags, const timespec* time, timespec* left) {
  auto libcs_own = [&] { return real::clock_nanosleep(source, flags, time, left); };
  const bool keeps_real_time =
      source == CLOCK_MONOTONIC || source == CLOCK_REALTIME || source == CLOCK_BOOTTIME || source == CLOCK_TAI;
  if (!keeps_real_time) return libcs_own();
  return flags & TIMER_ABSTIME ? sleep_until(WEFT_SITE, {source, time}, libcs_own)
                               : sleep_for(WEFT_SITE, time, libcs_own);
}
