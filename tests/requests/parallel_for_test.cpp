#include "tests/support/harness.hpp"
#include "tests/support/simulated.hpp"

namespace {

AT_EACH_WORKER_COUNT(parallel_loops);

TEST_P(parallel_loops, visit_each_element_once) {
  pool->run([] {
    for (const int size : {0, 1, 2, 7, 1000, scaled(1'000'000)}) {
      std::vector<int> visits(size);
      EXPECT_TRUE(weft::parallel_for(visits, [](int& each) { ++each; }));
      EXPECT_TRUE(weft::parallel_for(size, [&](int index) { visits[index] += 2; }));
      EXPECT_EQ(std::ranges::count(visits, 3), size);
    }
  });
}

// No call returns until each worker is in one. They are the last of the range, so it has to be split again and again.
TEST_P(parallel_loops, fill_every_worker_wherever_the_work_lies) {
  restart_with_spares(0);
  for (const std::size_t before : {0, 100'000}) {
    std::atomic<std::size_t> inside = 0;
    EXPECT_TRUE(pool->run([&] {
      return weft::parallel_for(before + workers, [&](std::size_t index) {
        if (index >= before) ++inside, spin_until([&] { return inside == workers; });
      });
    }));
  }
}

TEST_P(parallel_loops, stop_at_an_exception_a_failure_or_an_interrupt) {
  pool->run([] {
    constexpr auto endless = SIZE_MAX;
    auto throwing = [](std::size_t index) {
      if (index == 1000) throw std::range_error("thrown");
    };
    EXPECT_THROW(static_cast<void>(weft::parallel_for(endless, throwing)), std::range_error);
    auto failing = [](std::size_t index) { return index == 1000 ? std::errc::io_error : weft::result<void>(); };
    EXPECT_EQ(weft::parallel_for(endless, failing).error(), std::errc::io_error);
    EXPECT_THAT([] { return weft::parallel_for(-1, [](int) {}); },
                testing::ThrowsMessage<std::invalid_argument>(HasSubstr("count to -1")));
    const weft::deadline limit(2ms);
    EXPECT_EQ(weft::parallel_for(endless, [](std::size_t) {}).error(), timed_out);
  });
}

TEST_P(parallel_loops, in_the_background_let_other_fibers_run_on_the_same_workers) {
  restart_with_spares(0);
  std::atomic<bool> has_begun = false;
  auto loop = pool->spawn({.priority = weft::priority::background}, [&] {
    return weft::parallel_for(SIZE_MAX, [&](std::size_t) {
      if (!has_begun.exchange(true)) {
        EXPECT_EQ(this_fiber::get_priority(), weft::priority::background);
      }
    });
  });
  spin_until([&] { return has_begun.load(); });
  pool->run([] {
    for (int round = 0; round < 20; ++round) this_fiber::sleep_for(100us);
  });
  loop.cancel();
  EXPECT_EQ(loop.get().error(), canceled);
}

TEST(parallel_for, nests_and_waits_in_a_simulation) {
  in_simulations([] {
    int sum = 0;
    EXPECT_TRUE(weft::parallel_for(std::views::iota(1, 4), [&](int outer) {
      return weft::parallel_for(2, [&](int) { return sum += outer, this_fiber::sleep_for(1s); });
    }));
    EXPECT_EQ(sum, 12);
  });
}

}  // namespace
