#include <limits>

#include "tests/support/harness.hpp"

namespace {

AT_EACH_WORKER_COUNT(deadline);

std::error_code receive_nothing() { return weft::channel<int>().recv().error(); }

TEST_P(deadline, ends_a_wait_no_earlier_than_its_time) {
  on_fiber_and_thread([] {
    const auto start = weft::clock::now();
    const weft::deadline limit(5ms);
    EXPECT_EQ(this_fiber::sleep_for(1h).error(), timed_out);
    EXPECT_GE(weft::clock::now() - start, 5ms);
    EXPECT_TRUE(limit.expired());
    EXPECT_EQ(this_fiber::time_left(), 0ns);
  });
}

TEST_P(deadline, fails_even_a_wait_that_could_complete_but_not_a_try) {
  on_fiber_and_thread([] {
    const weft::channel<int> ready(2);
    {
      const weft::deadline limit(0s);
      EXPECT_TRUE(ready.try_send(1));
      EXPECT_EQ(ready.send(2).error(), timed_out);
      EXPECT_EQ(ready.recv().error(), timed_out);
      EXPECT_EQ(this_fiber::checkpoint().error(), timed_out);
      EXPECT_EQ(this_fiber::sleep_for(0s).error(), timed_out);
    }
    EXPECT_EQ(ready.recv().value(), 1);
    EXPECT_EQ(this_fiber::time_left(), std::nullopt);
  });
}

TEST_P(deadline, gives_way_to_an_earlier_one_inside_or_outside) {
  on_fiber_and_thread([] {
    const weft::deadline distant(1h);
    {
      const weft::deadline near(1ms);
      const weft::deadline inner(2h);
      EXPECT_EQ(receive_nothing(), timed_out);
      EXPECT_FALSE(inner.expired());
    }
    EXPECT_TRUE(this_fiber::sleep_for(2ms));
    EXPECT_THAT(this_fiber::time_left(), testing::Optional(AllOf(testing::Gt(50min), testing::Lt(1h))));
  });
}

TEST_P(deadline, can_be_brought_forward_under_a_parked_fiber_or_thread) {
  std::atomic<weft::deadline*> shared = nullptr;
  auto wait = [&] {
    weft::deadline limit(1h);
    shared = &limit;
    EXPECT_EQ(receive_nothing(), timed_out);
  };
  auto fiber = spawn_parked(*pool, wait);
  shared.load()->reset(1ms);
  fiber.get();
  const std::jthread thread = thread_parked(wait);
  shared.load()->reset(0s);
}

TEST_P(deadline, can_be_put_off_even_after_it_expired) {
  on_fiber_and_thread([] {
    weft::deadline limit(1ms);
    EXPECT_EQ(receive_nothing(), timed_out);
    limit.reset(1h);
    EXPECT_FALSE(limit.expired());
    EXPECT_TRUE(this_fiber::sleep_for(2ms));
  });
}

TEST_P(deadline, that_is_put_off_does_not_fire_at_its_old_time) {
  weft::deadline limit(500ms);
  auto child = spawn_parked(*pool, [] { return this_fiber::sleep_for(600ms); });
  limit.reset(1h);
  EXPECT_TRUE(child.get());
}

TEST_P(deadline, reaches_children_and_grandchildren_but_not_go) {
  on_fiber_and_thread([&] {
    const weft::channel<bool> has_deadline(1);
    weft::deadline limit(1h);
    pool->go([has_deadline] { has_deadline.send(this_fiber::time_left().has_value()); });
    EXPECT_FALSE(has_deadline.recv().value());

    weft::task<std::error_code> grandchild = pool->run([&] {
      const weft::deadline own(2h);
      return spawn_parked(*pool, receive_nothing);
    });
    limit.reset(0s);
    // get() would pass on this fiber's own interrupt.
    while (!grandchild.done()) this_fiber::yield();
    EXPECT_EQ(grandchild.get(), timed_out);
  });
}

TEST_P(deadline, leaves_its_last_time_to_a_child_that_outlives_it) {
  weft::task<std::error_code> child;
  const auto start = weft::clock::now();
  {
    weft::deadline limit(1h);
    child = pool->spawn(receive_nothing);
    limit.reset(20ms);
  }
  EXPECT_EQ(child.get(), timed_out);
  EXPECT_GE(weft::clock::now() - start, 20ms);
}

template <class... Limit>
void expect_each_waits(weft::runtime& pool, Limit... longest) {
  auto check = [&](auto limit) {
    auto sleeper = spawn_parked(pool, [limit] {
      const weft::deadline bound(limit);
      if constexpr (requires { limit.count(); }) {
        return this_fiber::sleep_for(limit).error();
      } else {
        return this_fiber::sleep_until(limit).error();
      }
    });
    this_fiber::sleep_for(2ms);
    sleeper.cancel();
    EXPECT_EQ(sleeper.get(), canceled);
  };
  (check(longest), ...);
}

TEST_P(deadline, and_sleep_take_the_longest_time_in_any_unit_as_for_ever) {
  using namespace std::chrono;
  expect_each_waits(*pool, nanoseconds::max(), milliseconds::max(), hours::max(), years::max(),
                    duration<std::uint64_t>::max(), duration<double>::max(),
                    duration<float>(std::numeric_limits<float>::infinity()), steady_clock::time_point::max(),
                    system_clock::time_point::max(), time_point<system_clock, hours>::max());
}

TEST_P(deadline, and_sleep_take_zero_and_negative_times_as_now) {
  on_fiber_and_thread([] {
    auto check = [](auto span) {
      EXPECT_TRUE(this_fiber::sleep_for(span));
      const weft::deadline limit(span);
      EXPECT_EQ(receive_nothing(), timed_out);
    };
    check(0s), check(-1ns), check(std::chrono::hours::min()), check(std::chrono::duration<double>::min());
    EXPECT_TRUE(this_fiber::sleep_until(std::chrono::system_clock::time_point::min()));
    EXPECT_TRUE(this_fiber::sleep_until(weft::clock::time_point::min()));
  });
}

}  // namespace
