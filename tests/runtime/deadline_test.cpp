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

void hop(int left, const weft::channel<int>& begun, const weft::channel<weft::clock::duration>& finished) {
  const weft::deadline limit(1h);
  if (left == 0) return begun.send(0).value(), finished.send(*this_fiber::time_left()).value();
  const weft::channel<int> next(1);
  weft::spawn(hop, left - 1, next, finished).detach();
  begun.send(0).value();
  next.recv().value();
}

TEST_P(deadline, is_relayed_through_any_number_of_tasks_and_leaves_no_chain) {
  const weft::channel<weft::clock::duration> finished(1);
  const long before = heap_in_use();
  pool->go([=] {
    const weft::deadline first(30min);
    hop(scaled(30'000), weft::channel<int>(1), finished);
  });
  EXPECT_LT(finished.recv().value(), 30min);
  EXPECT_USAGE_LT(heap_in_use() - before, 1 << 20);
}

std::error_code nest_tasks(int depth, weft::event& at_bottom) {
  const weft::deadline limit(1h);
  if (depth != 0) return weft::spawn(nest_tasks, depth - 1, std::ref(at_bottom)).get();
  at_bottom.set();
  return receive_nothing();
}

TEST_P(deadline, is_reset_above_any_number_of_nested_ones) {
  pool->spawn({.stack_size = 64 << 10},
              [] {
                weft::deadline outermost(1h);
                weft::event at_bottom;
                auto chain = weft::spawn(nest_tasks, scaled(12'000), std::ref(at_bottom));
                at_bottom.wait().value();
                outermost.reset(0s);
                EXPECT_EQ(chain.get(), timed_out);
              })
      .get();
}

TEST(a_loop_of_refused_sleeps, is_reported_once) {
  stderr_capture log;
  weft::runtime({.workers = 1})
      .spawn({.name = "poller"},
             [] {
               const weft::deadline passed(0s);
               for (int round = 0; round < 30'000; ++round) this_fiber::sleep_for(1s);
             })
      .get();
  EXPECT_THAT(log.text(), testing::MatchesRegex("weft: [^\n]*\"poller\"[^\n]* spins[^\n]*deadline has passed[^\n]*\n"));
}

TEST(a_deadline, fails_a_call_that_need_not_wait_from_the_moment_that_it_passes) {
  weft::runtime({.workers = 1}).run([] {
    const weft::channel<int> roomy(1);
    auto succeeds = [&] { return roomy.send(1) && roomy.recv(); };
    for (const weft::clock::duration span : {10us, 300us, 5000us}) {
      const auto when = weft::clock::now() + span;
      weft::deadline limit(when);
      for (bool has_passed = false; !has_passed; static_cast<void>(roomy.try_recv())) {
        has_passed = weft::clock::now() >= when;
        ASSERT_FALSE(succeeds() && has_passed);
      }
      limit.reset(1h);
      EXPECT_TRUE(succeeds());
      limit.reset(0s);
      EXPECT_FALSE(succeeds());
    }
  });
}

}  // namespace
