#include "runtime/src/base/clock.hpp"

#include <ctime>

#include "runtime/src/base/per_thread.hpp"
#include "runtime/src/base/time_horizon.hpp"

namespace weft {

WEFT_PER_THREAD(virtual_time, const clock::time_point*);

namespace {

clock::time_point read(clockid_t source) noexcept {
  if (virtual_time()) [[unlikely]]
    return *virtual_time();
  timespec time;
  clock_gettime(source, &time);
  return clock::time_point(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
}

}  // namespace

clock::time_point clock::now() noexcept { return read(CLOCK_MONOTONIC); }

void detail::use_virtual_time(const clock::time_point* time) noexcept { virtual_time() = time; }

bool detail::is_time_simulated() noexcept { return virtual_time() != nullptr; }

bool detail::has_passed(clock::time_point when) noexcept {
  // The coarse clock costs a fifth as much, and is behind by a kernel tick: 10 ms at most, or a few of those if the
  // CPU that keeps time stalls.
  constexpr auto coarse_lag = std::chrono::milliseconds(250);
  if (when == never || when > read(CLOCK_MONOTONIC_COARSE) + coarse_lag) return false;
  return when <= clock::now();
}

bool detail::time_horizon::ask_clock(clock::time_point when) noexcept {
  if (virtual_time()) return when <= *virtual_time();
  const std::uint64_t ticks = cpu_ticks();  // first, so that the window can only end too early
  const clock::time_point now = clock::now();
  if (when <= now) return true;
  const clock::duration ahead = std::min<clock::duration>(when - now, std::chrono::seconds(1));
  until_ = now + ahead;
  window_start_ = ticks;
  window_size_ = cpu_ticks_well_within(static_cast<std::uint64_t>(ahead.count()));
  return false;
}

}  // namespace weft
