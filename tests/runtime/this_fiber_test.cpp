#include <set>

#include "tests/support/harness.hpp"

namespace {

AT_EACH_WORKER_COUNT(a_fiber);

TEST_P(a_fiber, has_an_id_of_its_own_and_a_thread_has_none) {
  std::vector<std::uint64_t> ids(scaled(20'000));
  fan_out(*pool, scaled(20'000), [&](int i) { ids[i] = this_fiber::id(); });
  const std::set<std::uint64_t> distinct(ids.begin(), ids.end());
  EXPECT_EQ(distinct.size(), ids.size());
  EXPECT_FALSE(distinct.contains(0));
  EXPECT_EQ(this_fiber::id(), 0);
}

TEST_P(a_fiber, keeps_a_copy_of_its_name_and_leaves_none_behind) {
  std::string name = "a name that is too long for a small string";
  auto named = pool->spawn({.name = name}, this_fiber::name);
  name.assign(name.size(), '?');
  EXPECT_EQ(named.get(), "a name that is too long for a small string");
  on_fiber_and_thread([] {
    this_fiber::set_name("renamed");
    EXPECT_EQ(this_fiber::name(), "renamed");
  });
  fan_out(*pool, 50, [](int) { EXPECT_EQ(this_fiber::name(), ""); });
}

TEST_P(a_fiber, never_wakes_early_from_a_sleep) {
  auto sleep_often = [](int stream) {
    dice spans(stream);
    for (int i = 0; i < 20; ++i) {
      const auto span = spans.up_to(3ms);
      const auto start = weft::clock::now();
      ASSERT_TRUE(this_fiber::sleep_for(span));
      ASSERT_GE(weft::clock::now() - start, span);
    }
  };
  fan_out(*pool, scaled(500), sleep_often);
  sleep_often(0);
}

TEST_P(a_fiber, has_a_stop_token_that_a_cancel_stops) {
  std::atomic<bool> called = false;
  auto worker = spawn_parked(*pool, [&] {
    const std::stop_token token = this_fiber::stop_token();
    const std::stop_callback callback(token, [&] { called = true; });
    EXPECT_FALSE(token.stop_requested());
    this_fiber::sleep_for(1h);
    spin_until([&] { return called.load(); });
    return token.stop_requested();
  });
  worker.cancel();
  EXPECT_TRUE(worker.get());

  auto asks_late = spawn_parked(*pool, [] { return this_fiber::sleep_for(1h), this_fiber::stop_token(); });
  asks_late.cancel();
  EXPECT_TRUE(asks_late.get().stop_requested());
}

TEST_P(a_fiber, knows_how_much_stack_is_left) {
  EXPECT_THAT(pool->run(this_fiber::stack_left), AllOf(testing::Gt(504 << 10), testing::Lt(512 << 10)));
  EXPECT_THAT(pool->spawn({.stack_size = 1 << 20}, this_fiber::stack_left).get(),
              AllOf(testing::Gt(1016 << 10), testing::Lt(1024 << 10)));
  EXPECT_GT(this_fiber::stack_left(), 64 << 10);
}

using one_workers_timers = on_workers<1>;

TEST_F(one_workers_timers, fire_in_the_order_of_their_times) {
  dice times;
  std::vector<weft::clock::time_point> woken;
  weft::wait_group started(300);
  std::optional<weft::clock::time_point> base;
  fan_out(*pool, 300, [&](int) {
    started.done();
    started.wait();
    if (!base) base = weft::clock::now() + 500ms;
    const auto due = *base + times.up_to(5ms);
    if (weft::clock::now() + 100ms < due && this_fiber::sleep_until(due)) woken.push_back(due);
  });
  EXPECT_FALSE(woken.empty());
  EXPECT_TRUE(std::ranges::is_sorted(woken));
}

}  // namespace
