#include <numeric>
#include <sstream>

#include "tests/support/harness.hpp"

namespace {

AT_EACH_WORKER_COUNT(queue_delay);

/// Queues ten seconds of work, and cuts it short when `is_enough`. Returns whether that ever held.
bool work_until(weft::runtime& pool, weft::priority level, const std::function<bool()>& is_enough) {
  std::atomic<bool> is_over = false;
  weft::task_group all(pool);
  for (std::size_t i = 0; i < 10'000 * pool.stats().workers.size(); ++i)
    all.go({.priority = level}, [&] {
      if (is_over) return;
      for (int piece = 0; piece < 10; ++piece) spin_for(100us);
      if (is_enough()) is_over = true;
    });
  all.wait();
  return is_over;
}

TEST_P(queue_delay, rises_with_a_backlog_and_falls_to_nothing_after_it) {
  EXPECT_EQ(pool->queue_delay(), 0s);
  const auto start = weft::clock::now();
  EXPECT_TRUE(work_until(*pool, weft::priority::normal, [&] {
    const auto delay = pool->queue_delay();
    EXPECT_LE(delay, weft::clock::now() - start + 10ms);
    return delay > 50ms;
  }));
  spin_until([&] { return pool->queue_delay() == 0s; });

  const weft::delay_histogram readings = pool->stats().queue_delays;
  static_assert(weft::delay_histogram::limits_in_microseconds[5] == 50'000);
  EXPECT_GT(std::accumulate(readings.counts.begin() + 6, readings.counts.end(), std::uint64_t{0}), 0);
  EXPECT_GT(readings.sum, 50ms);
  std::ostringstream text;
  pool->write_metrics(text);
  EXPECT_THAT(text.str(), testing::ContainsRegex("weft_queue_delay_seconds_bucket.le=\"0.25\". [1-9]"));
}

TEST_P(queue_delay, leaves_out_background_work) {
  std::atomic<int> ran = 0;
  EXPECT_TRUE(work_until(*pool, weft::priority::background, [&] { return ++ran > 100; }));
  EXPECT_EQ(pool->stats().queue_delays.sum, 0s);
}

}  // namespace
