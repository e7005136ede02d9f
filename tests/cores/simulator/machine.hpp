// The cores and their clocks. They all take turns on one real thread, and the one whose clock is lowest runs.
#pragma once

#include <pthread.h>

#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <chrono>
#include <deque>
#include <functional>
#include <string>

namespace cores {

using std::chrono::nanoseconds;

inline constexpr nanoseconds never = nanoseconds::max();

enum class activity : unsigned char { work, asleep, spinning, clocks, atomics, transfers, calls, sockets, waking };
using time_sheet = std::array<nanoseconds, 9>;

struct core {
  std::size_t index = 0;
  std::string name = "plain";
  std::function<void()> body;
  nanoseconds now{};
  time_sheet spent{};
  bool is_asleep = false;
  bool was_woken = false;
  bool has_ended = false;
  core* joiner = nullptr;

  boost::context::detail::fcontext_t resume_at = nullptr;
  pthread_t donor{};  // a real thread that sleeps for ever, and lends the core its thread-locals
  void* thread_pointer = nullptr;
};

extern std::deque<core> all_cores;
/// Null outside a simulation.
extern core* running;

/// Starts the first core.
[[noreturn]] void boot(std::function<void()> body);
core& start_core(std::function<void()> body);

/// Advances the running core's clock, and doesn't switch.
void advance(activity on, nanoseconds span) noexcept;
/// The same, but switches if the core is more than a little ahead of another. That allowance saves most switches.
void spend(activity on, nanoseconds span) noexcept;
/// Returns when no core's clock is lower. Call it before anything that another core could notice.
void wait_for_lower_clocks() noexcept;

/// Returns whether it was woken before `limit`.
bool sleep_until(nanoseconds limit) noexcept;
/// The caller pays. It doesn't switch.
void wake(core& sleeper) noexcept;

/// Its time sheet, brought up to the running core's time.
time_sheet time_sheet_of(const core& which) noexcept;

[[noreturn]] void fail(const char* why) noexcept;

}  // namespace cores
