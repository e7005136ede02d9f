#include <cmath>

#include "tests/support/harness.hpp"
#include "tests/support/simulated.hpp"

namespace {

auto ms_since(weft::clock::time_point start) {
  return std::chrono::round<std::chrono::milliseconds>(weft::clock::now() - start).count();
}

TEST(rate_limiter, gives_its_burst_at_once_and_saves_up_no_more) {
  in_simulations([] {
    weft::rate_limiter calls(10, 3);
    for (int twice = 0; twice < 2; ++twice) {
      const auto start = weft::clock::now();
      std::vector<long> times;
      while (times.size() < 5 && calls.acquire()) times.push_back(ms_since(start));
      EXPECT_THAT(times, ElementsAre(0, 0, 0, 100, 200));
      EXPECT_EQ(calls.try_acquire().error(), weft::errc::would_block);
      this_fiber::sleep_for(1h);
    }
  });
}

TEST(rate_limiter, lets_nobody_overtake_and_an_interrupted_wait_takes_nothing) {
  in_simulations([] {
    weft::rate_limiter calls(1, 10);
    calls.acquire(10).value();
    const auto start = weft::clock::now();
    auto ask_at = [&](auto when, int tokens, auto patience) {
      return weft::spawn([=, &calls] {
        this_fiber::sleep_for(when);
        const weft::deadline limit(patience);
        return calls.acquire(tokens) ? ms_since(start) : -1;
      });
    };
    auto hasty = ask_at(0s, 10, 4s), large = ask_at(1s, 6, 100s), small = ask_at(2s, 1, 100s);
    this_fiber::sleep_for(3s);
    EXPECT_EQ(calls.try_acquire().error(), weft::errc::would_block);
    EXPECT_THAT((std::array{hasty.get(), large.get(), small.get()}), ElementsAre(-1, 6000, 7000));
  });
}

TEST(rate_limiter, lets_a_lone_caller_make_up_for_a_late_wake_up) {
  weft::runtime({.workers = 1, .spare_workers = 0}).run([] {
    weft::rate_limiter calls(1000, 1);
    auto hog = weft::spawn([] { spin_for(5ms); });
    while (!hog.done()) calls.acquire().value();
    EXPECT_TRUE(calls.try_acquire() && calls.try_acquire());
  });
}

TEST(rate_limiter, makes_up_for_nothing_after_a_pause) {
  weft::runtime({.workers = 1, .spare_workers = 0}).run([] {
    weft::rate_limiter calls(1000, 1);
    auto hog = weft::spawn([] { spin_for(5ms); });
    while (!hog.done()) calls.acquire().value();
    this_fiber::sleep_for(1100ms);
    const auto start = weft::clock::now();
    for (int count = 0; count < 3; ++count) calls.acquire().value();
    EXPECT_GE(ms_since(start), 2);
  });
}

TEST(rate_limiter, serves_at_once_all_whose_tokens_came_due_while_the_worker_was_busy) {
  weft::runtime pool({.workers = 1, .spare_workers = 0});
  pool.run([&] {
    weft::rate_limiter calls(1000, 1);
    int arrived = 0, served = 0;
    weft::task_group all;
    for (int i = 0; i < 100; ++i) all.go([&] { ++arrived, calls.acquire().value(), ++served; });
    while (arrived < 100) this_fiber::yield();
    spin_for(110ms);
    // Were any of them still owed a token, this would be refused.
    EXPECT_TRUE(calls.try_acquire());
    all.wait();
    EXPECT_EQ(served, 100);
  });
}

TEST(rate_limiter, refuses_what_makes_no_sense) {
  for (const double rate : {0.0, -1.0, std::nan(""), HUGE_VAL})
    EXPECT_THROW(weft::rate_limiter(rate, 1), std::invalid_argument);
  EXPECT_THROW(weft::rate_limiter(1, 0), std::invalid_argument);
  weft::rate_limiter calls(1, 5);
  for (const int tokens : {-1, 6})
    EXPECT_THAT([&] { return calls.acquire(tokens); },
                testing::ThrowsMessage<std::invalid_argument>(HasSubstr("burst of 5")));
}

}  // namespace
