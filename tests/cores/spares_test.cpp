// Spares replace blocked workers freely, and computing ones only up to a bound.
#include <thread>

#include "tests/cores/on_cores.hpp"

namespace {

struct pool_size : on_cores {
  /// Enough never to be what stops them.
  const std::size_t spares = 40 * workers + 100;
  const int most_computing = 5 * workers;

  /// Returns once `count` fibers have parked and been woken. Each then runs `body`.
  static void wake_fibers(weft::runtime& pool, int count, auto body) {
    static weft::event begin;
    for (int each = 0; each < count; ++each) pool.go([=] { begin.wait().value(), body(); });
    std::this_thread::sleep_for(20ms);
    pool.run([] { begin.set(); });
  }

  static void spin_for_ever(weft::runtime& pool, int count) {
    for (int each = 0; each < count; ++each)
      pool.go([] {
        for (;;) work(10ms);
      });
  }
};
ON_SIMULATED_CORES(pool_size);

TEST_P(pool_size, stays_bounded_for_woken_fibers_that_compute_and_queue_delay_shows_their_backlog) {
  const auto [most, longest_delay] = from_outside(spares, [&](weft::runtime& pool) {
    static long left = std::max(100, 20 * workers), computing = 0, most_at_once = 0;
    wake_fibers(pool, left, [] { raise_to(most_at_once, ++computing), work(50ms), --computing, --left; });
    long longest = 0;
    for (; left != 0; std::this_thread::sleep_for(1ms)) raise_to(longest, pool.queue_delay() / 1ms);
    return std::array{most_at_once, longest};
  });
  EXPECT_LE(most, most_computing);
  EXPECT_GE(longest_delay, 50);
}

TEST_P(pool_size, grows_freely_for_fibers_that_block) {
  const int count = 10 * workers + 50;
  const int blocked_at_once = from_outside(spares, [&](weft::runtime& pool) {
    static int blocked = 0;
    wake_fibers(pool, count, [] { ++blocked, std::this_thread::sleep_for(10s); });
    for (int look = 0; look < 200 && blocked != count; ++look) std::this_thread::sleep_for(10ms);
    return blocked;
  });
  EXPECT_EQ(blocked_at_once, count);
}

TEST_P(pool_size, grows_beside_a_long_computation_for_high_fibers_as_for_normal_ones) {
  for (const priority level : {priority::normal, priority::high}) {
    const int looks_with_a_spare = from_outside(spares, [&](weft::runtime& pool) {
      spin_for_ever(pool, (workers + 1) / 2);
      std::this_thread::sleep_for(20ms);
      pool.run([&] { keep_busy(25 * workers, level); });
      std::this_thread::sleep_for(20ms);
      int seen = 0;
      for (int look = 0; look < 20; ++look) std::this_thread::sleep_for(1ms), seen += pool.stats().spares.on_duty != 0;
      return seen;
    });
    EXPECT_EQ(looks_with_a_spare, 20) << static_cast<int>(level);
  }
}

TEST_P(pool_size, passes_its_bound_at_once_for_a_high_fiber) {
  const long waited = from_outside(spares, [&](weft::runtime& pool) {
    spin_for_ever(pool, most_computing + 10);
    std::this_thread::sleep_for(100ms + workers * 5ms);
    const auto start = weft::clock::now();
    return pool.spawn({.priority = priority::high}, microseconds_since, start).get();
  });
  EXPECT_LT(waited, 20ms / 1us);
}

// A failure is a hang.
TEST_P(pool_size, passes_its_bound_so_that_fibers_which_spin_for_ever_hang_nobody) {
  EXPECT_TRUE(from_outside(spares, [&](weft::runtime& pool) {
    static int spinning = 0;
    const int count = most_computing + 3;
    wake_fibers(pool, count, [] {
      for (++spinning;;) work(10ms);
    });
    while (spinning != count) std::this_thread::sleep_for(10ms);
    return pool.run([] { return this_fiber::sleep_for(1ms).has_value(); });
  }));
}

}  // namespace
