// call_once, event, semaphore and ticker.
#include "tests/support/harness.hpp"

namespace {

AT_EACH_WORKER_COUNT(call_once);
AT_EACH_WORKER_COUNT(event);
AT_EACH_WORKER_COUNT(semaphore);
AT_EACH_WORKER_COUNT(ticker);

TEST_P(call_once, lets_the_next_try_after_a_throw_and_holds_everyone_until_one_succeeds) {
  weft::once_flag flag;
  int attempts = 0;
  std::atomic<int> thrown = 0;
  auto initialise = [&](int) {
    try {
      weft::call_once(
          flag,
          [&](int failures) {
            this_fiber::sleep_for(1ms);
            if (++attempts <= failures) throw std::runtime_error("not yet");
          },
          3);
      EXPECT_EQ(attempts, 4);
    } catch (const std::runtime_error&) {
      ++thrown;
    }
  };
  {
    const std::jthread thread(initialise, 0);
    fan_out(*pool, 100, initialise);
  }
  EXPECT_EQ(thrown, 3);
}

TEST(call_once_misuse, names_recursion) {
  weft::once_flag flag;
  EXPECT_DEATH(weft::call_once(flag, [&] { weft::call_once(flag, [] {}); }), "inside its own function");
}

TEST_P(event, stays_set_until_it_is_reset) {
  on_fiber_and_thread([] {
    weft::event flag;
    flag.set();
    EXPECT_TRUE(flag.wait() && flag.wait() && flag.is_set());
    flag.reset();
    const weft::deadline limit(1ms);
    EXPECT_EQ(flag.wait().error(), timed_out);
  });
}

TEST_P(event, wakes_every_waiter_even_if_it_is_reset_at_once) {
  weft::event flag;
  auto plain = spawn_parked(*pool, [&] { return flag.wait(); });
  auto selecting = spawn_parked(*pool, [&] { return weft::select(on_event(flag)); });
  const std::jthread thread = thread_parked([&] { EXPECT_TRUE(flag.wait()); });
  flag.set(), flag.reset();
  EXPECT_TRUE(plain.get() && selecting.get());
}

TEST_P(semaphore, admits_no_more_than_its_count_and_loses_no_permit_to_a_timeout) {
  weft::semaphore slots(3);
  std::atomic<int> inside = 0;
  auto contend = [&](int stream) {
    dice random(stream);
    for (int i = 0; i < scaled(3000); ++i) {
      const weft::deadline limit(random.up_to(50us));
      if (const auto permit = slots.acquire()) {
        EXPECT_LE(++inside, 3);
        if (random.one_in(4)) this_fiber::yield();
        --inside;
      }
    }
  };
  {
    const std::jthread thread(contend, -1);
    fan_out(*pool, 16, contend);
  }
  EXPECT_EQ(slots.available(), 3);
}

TEST_P(semaphore, gives_no_permit_to_a_waiter_that_was_cancelled_and_has_yet_to_run) {
  restart_with_spares(0);
  weft::semaphore slot(1);
  auto held = slot.acquire().value();
  auto waiter = spawn_parked(*pool, [&] { return slot.acquire().error(); });
  held_workers busy(*pool);
  waiter.cancel();
  held.release();
  EXPECT_EQ(slot.available(), 1);
  busy.release();
  EXPECT_EQ(waiter.get(), canceled);
}

TEST_P(semaphore, serves_waiters_in_order_and_lets_nobody_overtake) {
  weft::semaphore slot(1);
  auto held = slot.acquire().value();
  std::vector<weft::task<weft::semaphore::permit>> waiters(3);
  for (auto& waiter : waiters) waiter = spawn_parked(*pool, [&] { return slot.acquire().value(); });
  for (auto& waiter : waiters) {
    held.release();
    EXPECT_EQ(slot.try_acquire().error(), weft::errc::would_block);
    held = waiter.get();
  }
  held = {};
  held.release();
  EXPECT_EQ(slot.available(), 1);
}

TEST_P(ticker, keeps_to_its_grid_and_skips_what_it_missed) {
  on_fiber_and_thread([] {
    weft::ticker ticks(2ms);
    const auto first = ticks.next_tick();
    for (const auto work : {0ms, 1ms, 9ms, 0ms}) {
      const auto due = ticks.next_tick();
      this_fiber::sleep_for(work);
      const auto before = weft::clock::now();
      ASSERT_TRUE(ticks.wait());
      EXPECT_GE(weft::clock::now(), due);
      EXPECT_GT(ticks.next_tick(), std::max(before, due));
      EXPECT_LE(ticks.next_tick(), weft::clock::now() + 2ms);
      EXPECT_EQ((ticks.next_tick() - first) % 2ms, 0ns);
    }
  });
}

TEST_P(ticker, gives_each_tick_to_one_waiter) {
  const auto start = weft::clock::now();
  weft::ticker ticks(1ms);
  fan_out(*pool, 20, [&](int) { EXPECT_TRUE(ticks.wait()); });
  EXPECT_GE(weft::clock::now() - start, 20ms);
}

TEST_P(ticker, keeps_the_tick_when_a_wait_is_interrupted) {
  weft::ticker ticks(std::chrono::hours::max());
  const auto due = ticks.next_tick();
  const weft::deadline limit(1ms);
  EXPECT_EQ(ticks.wait().error(), timed_out);
  EXPECT_EQ(ticks.try_wait().error(), weft::errc::would_block);
  EXPECT_EQ(ticks.next_tick(), due);
}

TEST(bad_arguments, to_a_semaphore_or_a_ticker_are_named) {
  using testing::ThrowsMessage;
  EXPECT_THAT([] { weft::semaphore(-1); }, ThrowsMessage<std::invalid_argument>(HasSubstr("-1 permits")));
  EXPECT_THAT([] { weft::ticker(0s); }, ThrowsMessage<std::invalid_argument>(HasSubstr("period")));
  EXPECT_THROW(weft::ticker(-1s), std::invalid_argument);
}

}  // namespace
