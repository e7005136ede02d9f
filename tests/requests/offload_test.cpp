#include "tests/support/harness.hpp"
#include "tests/support/simulated.hpp"

namespace {

AT_EACH_WORKER_COUNT(offloading);

TEST_P(offloading, gives_the_value_or_the_exception) {
  pool->run([] {
    EXPECT_EQ(*weft::offload([held = std::make_unique<int>(7)]() mutable { return std::move(held); }).value(), 7);
    EXPECT_EQ(weft::offload([] { return this_fiber::id(); }).value(), 0U);
    EXPECT_THROW(static_cast<void>(weft::offload([] { throw std::range_error("thrown"); })), std::range_error);
  });
}

TEST_P(offloading, tells_a_running_call_that_its_caller_has_left_and_the_runtime_waits_for_it) {
  weft::event started, may_end;
  std::atomic<bool> has_ended = false;
  auto caller = pool->spawn([&] {
    return weft::offload([&](const std::stop_token& stop) {
      started.set();
      spin_until([&] { return stop.stop_requested(); });
      may_end.wait().value();
      this_fiber::sleep_for(5ms);
      has_ended = true;
    });
  });
  started.wait().value();
  caller.cancel();
  EXPECT_EQ(caller.get().error(), canceled);
  may_end.set();
  pool.reset();
  EXPECT_TRUE(has_ended);
}

TEST_P(offloading, starts_nothing_for_a_caller_that_is_cancelled) {
  spawn_parked(*pool, [] {
    this_fiber::sleep_for(1h);
    for (int round = 0; round < 100; ++round) EXPECT_EQ(weft::offload([] { ADD_FAILURE(); }).error(), canceled);
  });
  EXPECT_EQ(pool->stats().blocking.threads, 0U);
}

// The worker is kept busy, so the callers can't leave the queue before the thread comes to their calls.
void expect_no_start_after(void (*interrupt)(weft::deadline&, weft::task_group&), std::errc reason) {
  constexpr std::size_t callers = 200;
  weft::runtime one({.workers = 1, .blocking_threads = 1});
  std::atomic<int> started = 0;
  one.run([&] {
    weft::event may_end;
    auto ahead = weft::spawn([&] { weft::blocking([&] { may_end.wait().value(); }); });
    while (one.stats().blocking.busy == 0) this_fiber::yield();
    weft::deadline limit(1h);
    weft::task_group all;
    for (std::size_t count = 0; count < callers; ++count)
      all.go([&] { EXPECT_EQ(weft::offload([&] { ++started; }).error(), reason); });
    while (one.stats().blocking.queued < callers) this_fiber::yield();
    interrupt(limit, all);
    may_end.set();
    spin_until([&] { return one.stats().blocking.queued == 0; });
    const weft::shield patient;
    all.wait();
  });
  EXPECT_EQ(started, 0);
}

TEST(offload, starts_no_call_after_its_deadline) {
  expect_no_start_after([](weft::deadline& limit, weft::task_group&) { limit.reset(0s); }, timed_out);
}

TEST(offload, starts_no_call_after_a_cancel) {
  expect_no_start_after([](weft::deadline&, weft::task_group& all) { all.cancel(); }, canceled);
}

TEST(offload, runs_under_a_shield_although_its_caller_is_cancelled) {
  in_simulations([] {
    auto caller = weft::spawn([] {
      this_fiber::sleep_for(1h);
      const weft::shield finishing;
      return weft::offload([] { return 7; });
    });
    caller.cancel();
    EXPECT_EQ(caller.get().value(), 7);
  });
}

TEST(offload, is_interruptible_on_a_plain_thread) {
  const weft::deadline limit(1ms);
  auto until_left = [](const std::stop_token& stop) { spin_until([&] { return stop.stop_requested(); }); };
  EXPECT_EQ(weft::offload(until_left).error(), timed_out);
}

TEST_P(offloading, lets_a_shielded_caller_leave_at_its_own_deadline) {
  pool->run([] {
    const weft::shield finishing;
    weft::deadline limit(1h);
    auto until_left = [&](const std::stop_token& stop) {
      limit.reset(0s);
      spin_until([&] { return stop.stop_requested(); });
    };
    EXPECT_EQ(weft::offload(until_left).error(), timed_out);
  });
}

TEST_P(offloading, is_covered_by_a_shield_while_the_runtime_ends_as_are_loops_and_pools) {
  weft::pool numbers(1, [] { return this_fiber::sleep_for(1ms).transform([] { return 7; }); });
  auto clean_up = spawn_parked(*pool, [&] {
    EXPECT_EQ(this_fiber::sleep_for(1h).error(), canceled);
    const weft::shield finishing;
    EXPECT_FALSE(weft::offload([](const std::stop_token& stop) { return stop.stop_requested(); }).value());
    std::atomic<int> sum = 0;
    EXPECT_TRUE(weft::parallel_for(5, [&](int each) { return sum += each, this_fiber::sleep_for(1ms); }));
    EXPECT_EQ(sum, 10);
    EXPECT_EQ(*numbers.acquire().value(), 7);
  });
  pool.reset();
  clean_up.get();
}

}  // namespace
