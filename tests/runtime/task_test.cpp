#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

AT_EACH_WORKER_COUNT(task);

std::error_code wait_for_ever() { return this_fiber::sleep_for(std::chrono::hours::max()).error(); }

TEST_P(task, gives_a_value_a_reference_or_nothing) {
  on_fiber_and_thread([&] {
    int number = 0;
    EXPECT_EQ(*pool->run([] { return std::make_unique<int>(42); }), 42);
    EXPECT_EQ(&pool->run([&]() -> int& { return number; }), &number);
    pool->run([&] { number = 7; });
    EXPECT_EQ(number, 7);
  });
}

TEST_P(task, rethrows_what_its_fiber_threw) {
  on_fiber_and_thread([&] { EXPECT_THROW(pool->run([] { throw std::out_of_range("far"); }), std::out_of_range); });
}

TEST_P(task, copies_its_arguments_and_takes_move_only_ones) {
  std::string text = "before";
  const weft::channel<int> gate;
  auto joined = pool->spawn(
      [&gate, mark = std::make_unique<char>('!')](const std::string& copy, std::unique_ptr<int> moved) {
        gate.recv().value();
        return copy + std::to_string(*moved) + *mark;
      },
      text, std::make_unique<int>(1));
  text = "after";
  gate.send(0);
  EXPECT_EQ(joined.get(), "before1!");
}

TEST_P(task, is_cancelled_and_awaited_when_its_handle_is_destroyed_or_assigned_to) {
  on_fiber_and_thread([&] {
    std::error_code first, second;
    {
      auto handle = spawn_parked(*pool, [&] { first = wait_for_ever(); });
      handle = spawn_parked(*pool, [&] { second = wait_for_ever(); });
      EXPECT_EQ(first, canceled);
    }
    EXPECT_EQ(second, canceled);
  });
}

TEST_P(task, runs_on_when_detached) {
  const weft::channel<int> line;
  auto handle = spawn_parked(*pool, [line] { line.send(line.recv().value() + 1); });
  handle.detach();
  EXPECT_FALSE(handle.valid());
  line.send(1);
  EXPECT_EQ(line.recv().value(), 2);
}

TEST_P(task, logs_an_exception_that_nobody_collected) {
  stderr_capture log;
  EXPECT_TRUE(pool->spawn([] { throw std::runtime_error("lost\nweft: forged"); }).join());
  EXPECT_EQ(log.text(), "weft: a task ended with an exception that nobody collected: \"lost\\x0aweft: forged\"\n");
}

TEST_P(task, runs_on_when_a_join_is_interrupted) {
  on_fiber_and_thread([&] {
    const weft::channel<int> gate;
    auto child = pool->spawn([&] { return gate.recv(); });
    {
      const weft::deadline limit(1ms);
      EXPECT_EQ(child.join().error(), timed_out);
    }
    EXPECT_FALSE(child.done());
    gate.send(5);
    EXPECT_EQ(child.get().value(), 5);
  });
}

TEST_P(task, is_given_the_reason_when_a_get_is_interrupted) {
  on_fiber_and_thread([&] {
    auto child = pool->spawn(wait_for_ever);
    const weft::deadline limit(1ms);
    EXPECT_EQ(child.get(), timed_out);
  });
  auto parent = spawn_parked(*pool, [] { return weft::run(wait_for_ever); });
  parent.cancel();
  EXPECT_EQ(parent.get(), canceled);
}

TEST_P(task, still_runs_when_cancelled_before_it_starts) {
  restart_with_spares(0);
  held_workers busy(*pool);
  auto late = pool->spawn([] { return this_fiber::checkpoint().error(); });
  late.cancel();
  busy.release();
  EXPECT_EQ(late.get(), canceled);
}

TEST_P(task, ends_although_it_ignores_the_wait_that_was_cancelled) {
  connection link;
  auto reader = spawn_parked(*pool, [&] {
    read_text(link.near);
    const weft::channel<int> roomy(1);
    return std::pair(roomy.send(1).error(), wait_for_ever());
  });
  reader.cancel();
  EXPECT_THAT(reader.get(), testing::Pair(canceled, canceled));
}

TEST_P(task, passes_no_cancel_to_the_next_fiber_on_its_stack) {
  for (int round = 0; round < scaled(2000); ++round) {
    auto ended = pool->spawn([] { return 1; });
    if (round % 2 == 0) ended.join().value();
    auto next = pool->spawn([] { return this_fiber::yield(), this_fiber::checkpoint(); });
    ended.cancel();
    EXPECT_EQ(ended.get(), 1);
    ASSERT_TRUE(next.get());
  }
}

TEST_P(task, destroys_captures_that_park_once_and_before_a_join_returns) {
  std::atomic<int> destroyed = 0;
  auto slow_delete = [](std::atomic<int>* count) {
    this_fiber::sleep_for(1ms);
    ++*count;
  };
  using capture = std::unique_ptr<std::atomic<int>, decltype(slow_delete)>;
  on_fiber_and_thread([&] {
    destroyed = 0;
    auto returns = pool->spawn([held = capture(&destroyed)](const capture&) {}, capture(&destroyed));
    returns.join().value();
    EXPECT_EQ(destroyed, 2);
    auto throws = pool->spawn([held = capture(&destroyed)] { throw std::runtime_error("thrown"); });
    EXPECT_THROW(throws.get(), std::runtime_error);
    EXPECT_EQ(destroyed, 3);
  });
  pool->run([&] {
    weft::wait_group group;
    group.go([held = capture(&destroyed)] {});
    group.wait();
    EXPECT_EQ(destroyed, 4);
  });
  pool->go([held = capture(&destroyed)] {});
  pool.reset();
  EXPECT_EQ(destroyed, 5);
}

TEST_P(task, is_cancelled_for_good_in_every_kind_of_wait) {
  weft::event never, set;
  weft::semaphore none(0), one(1);
  weft::ticker hourly(1h);
  set.set();
  const std::vector<std::function<std::error_code()>> waits{
      [&] { return never.wait().error(); }, [&] { return none.acquire().error(); },
      [&] { return hourly.wait().error(); }, [&] { return weft::select(on_event(never)).error(); },
      [&] { return weft::select().error(); }};
  for (const auto& wait : waits) {
    auto waiter = spawn_parked(*pool, [&] {
      const std::error_code first = wait();
      return std::vector{first, wait(), set.wait().error(), one.acquire().error(), weft::select(on_event(set)).error()};
    });
    waiter.cancel();
    EXPECT_THAT(waiter.get(), testing::Each(canceled));
  }
  EXPECT_EQ(one.available(), 1);
}

TEST(task_misuse, names_a_second_get) {
  auto get_twice = [] {
    auto answer = weft::spawn([] { return 1; });
    answer.get();
    answer.get();
  };
  EXPECT_DEATH(get_twice(), "misuse in a plain thread: a second get\\(\\)");
}

TEST(task_misuse, names_a_task_that_waits_for_itself) {
  auto join_itself = [] {
    const weft::channel<weft::task<>*> own;
    weft::task<> self = weft::spawn({.name = "snake"}, [&] { own.recv().value()->join().value(); });
    own.send(&self);
    self.join().value();
  };
  EXPECT_DEATH(join_itself(), "misuse in fiber [0-9]+ \"snake\": a task waits for itself");
}

TEST(task_misuse, names_a_handle_without_a_fiber) { EXPECT_DEATH(weft::task<int>().get(), "task that has no fiber"); }

TEST(go, terminates_with_the_thrower_still_on_the_stack) {
  auto let_escape = [] {
    static bool unwound = false;
    std::set_terminate([] {
      std::fputs(unwound ? "unwound" : "still on the stack", stderr);
      std::abort();
    });
    weft::go([] {
      const std::unique_ptr<bool, void (*)(bool*)> local(&unwound, [](bool* flag) { *flag = true; });
      throw std::runtime_error("escapes");
    });
    wait_for_ever();
  };
  EXPECT_DEATH(let_escape(), "still on the stack");
}

TEST_P(task, that_is_parked_has_its_stop_callback_run_before_it_goes_on) {
  for (int round = 0; round < scaled(200); ++round) {
    auto sleeper = spawn_parked(*pool, [] {
      std::atomic<bool> was_called = false;
      const std::stop_callback note(this_fiber::stop_token(), [&] { was_called = true; });
      return wait_for_ever() == canceled && was_called;
    });
    pool->run([&] { sleeper.cancel(); });
    ASSERT_TRUE(sleeper.get());
  }
}

TEST_P(task, has_no_stop_callback_that_outlives_its_destructor) {
  weft::mutex lock;
  weft::event entered;
  bool has_ended = false;
  auto owner = spawn_parked(*pool, [&] {
    const weft::pin stay;
    {
      const std::stop_callback waiting(this_fiber::stop_token(), [&] {
        entered.set();
        const std::lock_guard guard(lock);
        has_ended = true;
      });
      const std::lock_guard guard(lock);
      const weft::shield uninterrupted;
      entered.wait().value();
    }
    return has_ended;
  });
  pool->run([&] { owner.cancel(); });
  EXPECT_TRUE(owner.get());
}

}  // namespace
