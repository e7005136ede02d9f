#include <sys/syscall.h>

#include "tests/support/harness.hpp"

namespace {

std::atomic<long> wall_clock_offset = 0;

AT_EACH_WORKER_COUNT(wall_clock);

TEST_P(wall_clock, may_jump_either_way_without_moving_a_wait) {
  for (const std::chrono::seconds jump : {24h, -24h}) {
    const auto start = weft::clock::now();
    const auto wall_start = std::chrono::system_clock::now();
    auto sleeper =
        spawn_parked(*pool, [] { return this_fiber::sleep_until(std::chrono::system_clock::now() + 300ms); });
    auto patient = spawn_parked(*pool, [] {
      const weft::deadline limit(std::chrono::system_clock::now() + 1h);
      return weft::channel<int>().recv().error();
    });
    wall_clock_offset += jump.count();
    ASSERT_LT(abs(std::chrono::system_clock::now() - wall_start - jump), 1h);

    EXPECT_TRUE(sleeper.get());
    EXPECT_GE(weft::clock::now() - start, 300ms);
    patient.cancel();
    EXPECT_EQ(patient.get(), canceled);
  }
}

}  // namespace

// This program's wall clock. The system's is never touched.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t source, timespec* time) noexcept {
  const long outcome = syscall(SYS_clock_gettime, source, time);
  if (source == CLOCK_REALTIME || source == CLOCK_REALTIME_COARSE) time->tv_sec += wall_clock_offset;
  return static_cast<int>(outcome);
}
