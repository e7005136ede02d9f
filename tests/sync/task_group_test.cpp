#include "tests/support/harness.hpp"

namespace {

AT_EACH_WORKER_COUNT(task_group);

void branch(weft::task_group& group, std::atomic<int>& leaves, int depth) {
  if (depth == 0) return void(++leaves);
  for (int i = 0; i < 3; ++i) group.go(branch, std::ref(group), std::ref(leaves), depth - 1);
}

void fail_with(const char* text) { throw std::runtime_error(text); }

auto throws(const char* text) { return testing::ThrowsMessage<std::runtime_error>(text); }

TEST_P(task_group, waits_for_children_and_for_those_that_they_add_and_can_be_used_again) {
  on_fiber_and_thread([&] {
    weft::task_group group(*pool);
    for (int round = 0; round < 2; ++round) {
      std::atomic<int> leaves = 0;
      branch(group, leaves, 5);
      group.wait();
      EXPECT_EQ(leaves, 243);
    }
  });
}

TEST_P(task_group, lets_no_child_outlive_it) {
  on_fiber_and_thread([&] {
    std::atomic<int> cancelled = 0;
    {
      weft::task_group group(*pool);
      auto sleep = [&] { cancelled += this_fiber::sleep_for(1h).error() == canceled; };
      for (int i = 0; i < 10; ++i) group.go([&, sleep] { sleep(), group.go(sleep); });
    }
    EXPECT_EQ(cancelled, 20);
  });
}

TEST_P(task_group, rethrows_the_first_exception_which_cancels_the_rest) {
  stderr_capture log;
  weft::task_group group(*pool);
  group.go([] { this_fiber::sleep_for(1h).value(); });
  group.go([] { this_fiber::sleep_for(1h), fail_with("second"); });
  group.go(fail_with, "first");
  EXPECT_THAT([&] { group.wait(); }, throws("first"));
  EXPECT_EQ(log.text(), "weft: a task ended with an exception that nobody collected: \"second\"\n");
  EXPECT_NO_THROW(group.wait());
}

TEST_P(task_group, logs_an_exception_that_nobody_collected) {
  stderr_capture log;
  weft::task_group(*pool).go(fail_with, "unseen");
  EXPECT_THAT(log.text(), HasSubstr("nobody collected: \"unseen\""));
}

TEST_P(task_group, with_a_handler_lets_the_siblings_go_on) {
  weft::task_group group(*pool);
  int handled = 0;
  weft::event all_handled;
  group.on_exception([&](const std::exception_ptr& error) {
    EXPECT_THAT([&] { std::rethrow_exception(error); }, throws("one client"));
    const int before = handled;
    this_fiber::yield();
    if ((handled = before + 1) == 50) all_handled.set();
  });
  group.go([&] { EXPECT_TRUE(all_handled.wait()); });
  for (int i = 0; i < 50; ++i) group.go(fail_with, "one client");
  EXPECT_NO_THROW(group.wait());

  group.on_exception([](const std::exception_ptr&) { fail_with("fatal"); });
  group.go([] { this_fiber::sleep_for(1h); });
  group.go(fail_with, "one client");
  EXPECT_THAT([&] { group.wait(); }, throws("fatal"));
}

TEST_P(task_group, passes_on_an_interrupt_of_wait_but_not_of_join) {
  on_fiber_and_thread([&] {
    std::error_code seen;
    weft::task_group group(*pool);
    group.go([&] { seen = this_fiber::sleep_for(1h).error(); });
    const weft::deadline limit(1ms);
    EXPECT_EQ(group.join().error(), timed_out);
    EXPECT_FALSE(seen);
    group.wait();
    EXPECT_EQ(seen, timed_out);
  });
}

TEST_P(task_group, gives_children_the_runtime_and_deadline_of_where_it_was_made) {
  pool->run([&] {
    weft::deadline limit(1h);
    weft::task_group group;
    std::jthread([&] {
      group.go([&] {
        EXPECT_EQ(&weft::current_runtime(), &*pool);
        EXPECT_EQ(this_fiber::sleep_for(2h).error(), timed_out);
      });
    }).join();
    limit.reset(1ms);
    const weft::shield patience;
    group.wait();
  });
}

TEST_P(task_group, cancels_children_that_are_started_later) {
  weft::task_group group(*pool);
  group.cancel();
  std::error_code seen;
  group.go([&] { seen = this_fiber::checkpoint().error(); });
  EXPECT_THROW(group.go({.stack_size = 1}, [] {}), std::invalid_argument);
  group.wait();
  EXPECT_EQ(seen, canceled);
}

TEST_P(task_group, keeps_nothing_of_a_million_short_children) {
  pool->run([] {
    weft::task_group group;
    weft::semaphore in_flight(100);
    auto start = [&](int count) {
      for (int i = 0; i < count; ++i) group.go([permit = in_flight.acquire().value()] {});
    };
    start(1000);
    const long before = heap_in_use();
    start(scaled(1'000'000));
    EXPECT_USAGE_LT(heap_in_use() - before, 256 << 10);
    group.wait();
    EXPECT_EQ(in_flight.available(), 100);
  });
}

TEST(task_group_misuse, names_a_child_that_waits_for_its_group) {
  auto wait_from_inside = [] {
    weft::task_group group;
    group.go([&] { group.wait(); });
    group.wait();
  };
  EXPECT_DEATH(wait_from_inside(), "the task_group that it is in");
}

}  // namespace
