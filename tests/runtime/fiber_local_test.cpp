#include "tests/support/harness.hpp"

namespace {

AT_EACH_WORKER_COUNT(fiber_local);

constinit weft::fiber_local<int> number;

/// Runs a function when it is destroyed.
struct farewell {
  ~farewell() {
    if (action) action();
  }
  std::function<void()> action;
};

TEST_P(fiber_local, gives_each_fiber_and_thread_a_fresh_value_that_follows_it) {
  const weft::fiber_local<std::string> text("initial");
  auto use = [&](int index) {
    EXPECT_EQ(*number, 0);
    EXPECT_EQ(*text, "initial");
    *number = index + 1;
    text->append("!");
    for (int i = 0; i < 10; ++i) this_fiber::yield();
    EXPECT_EQ(*number, index + 1);
    EXPECT_EQ(*text, "initial!");
    EXPECT_EQ(pool->run([] { return *number; }), 0);
  };
  const std::jthread thread(use, -5);
  for (int round = 0; round < 2; ++round) fan_out(*pool, 200, use);
}

TEST_P(fiber_local, is_destroyed_once_latest_first_after_captures_and_before_any_join_returns) {
  const weft::fiber_local<farewell> first, second, unused;
  std::string order;
  auto note = [&](char mark) { return [&, mark] { this_fiber::sleep_for(1ms), order += mark; }; };
  auto body = [&] {
    auto capture = std::make_unique<farewell>();
    capture->action = note('c');
    return [&, capture = std::move(capture)] { first->action = note('1'), second->action = note('2'); };
  };
  pool->spawn(body()).join().value();
  EXPECT_EQ(std::exchange(order, ""), "c21");
  pool->run([&] {
    weft::task_group group;
    group.go(body()), group.wait();
    EXPECT_EQ(std::exchange(order, ""), "c21");
    weft::wait_group counted;
    counted.go(body()), counted.wait();
    EXPECT_EQ(std::exchange(order, ""), "c21");
  });
  std::thread(body()).join();
  EXPECT_EQ(std::exchange(order, ""), "c21");
  pool->go(body());
  pool.reset();
  EXPECT_EQ(order, "c21");
}

TEST_P(fiber_local, may_be_used_by_the_destructor_of_another) {
  const weft::fiber_local<farewell> early, late;
  bool reached = false;
  pool->run([&] { early->action = [&] { late->action = [&] { reached = true; }; }; });
  EXPECT_TRUE(reached);
}

TEST_P(fiber_local, may_take_the_place_of_one_whose_value_is_being_destroyed) {
  const weft::fiber_local<farewell> heir;
  int reached = 0;
  pool->run([&] { weft::fiber_local<farewell>()->action = [&] { heir->action = [&] { ++reached; }; }; });
  EXPECT_EQ(reached, 1);
}

TEST_P(fiber_local, shows_nothing_of_an_earlier_one_and_keeps_none_of_them_for_good) {
  pool->run([] {
    const auto counted = std::make_shared<int>();
    for (int i = 0; i < 1000; ++i) {
      const weft::fiber_local<std::shared_ptr<int>> brief;
      ASSERT_EQ(*brief, nullptr);
      *brief = counted;
    }
    EXPECT_EQ(counted.use_count(), 2);
  });
}

}  // namespace
