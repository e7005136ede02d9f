#include <unistd.h>

#include "tests/support/harness.hpp"

namespace {

AT_EACH_WORKER_COUNT(child_first);
using alone_child_first = on_workers<1>;
using stolen_parent = on_workers<2>;

constexpr weft::fiber_options at_once{.child_first = true};

int count_leaves(int depth) {
  if (depth == 0) return 1;
  std::array<weft::task<int>, 4> children;
  for (weft::task<int>& child : children) child = weft::spawn(at_once, count_leaves, depth - 1);
  int leaves = 0;
  for (weft::task<int>& child : children) leaves += child.get();
  return leaves;
}

TEST_F(alone_child_first, runs_the_child_until_it_waits_or_ends) {
  std::string order;
  pool->run([&] {
    weft::event gate;
    weft::wait_group group;
    weft::task_group children;
    auto waits = weft::spawn(at_once, [&] { order += 'a', gate.wait().value(), order += 'g'; });
    order += 'b';
    weft::go(at_once, [&] { weft::go(at_once, [&] { order += 'c'; }); });
    group.go({.name = "named", .child_first = true}, [&] { order += 'd'; });
    children.go({.stack_size = 1 << 20, .child_first = true}, [&] { order += 'e'; });
    order += 'f';
    gate.set();
    waits.get();
  });
  EXPECT_EQ(order, "abcdefg");
}

TEST_P(child_first, runs_each_fiber_of_a_tree_once) {
  constexpr int depth = plain_build ? 8 : 4;
  EXPECT_EQ(pool->run(count_leaves, depth), 1 << 2 * depth);
  EXPECT_EQ(pool->stats().live_fibers, 0);
}

TEST_F(alone_child_first, holds_no_stack_and_no_job_for_a_child_that_has_ended) {
  pool->run([&] {
    int ran = 0;
    for (int i = 0; i < scaled(100'000); ++i) {
      weft::go(at_once, [&] { ++ran; });
      ASSERT_EQ(ran, i + 1);
    }
    EXPECT_EQ(pool->stats().stacks, 2);
  });
}

TEST_P(child_first, only_queues_from_a_plain_thread) {
  weft::event spawned;
  auto child = pool->spawn(at_once, [&] { return spawned.wait().has_value() && this_fiber::id() != 0; });
  spawned.set();
  EXPECT_TRUE(child.get());
}

TEST_P(child_first, leaves_the_parent_its_errno_its_exception_and_its_pin) {
  pool->run([] {
    const weft::pin here;
    const pid_t thread = gettid();
    try {
      throw std::runtime_error("the parent's");
    } catch (const std::runtime_error&) {
      for (int i = 0; i < 100; ++i) {
        errno = EDOM;
        auto child = weft::spawn(at_once, [] {
          EXPECT_FALSE(std::current_exception());
          errno = ERANGE;
          spin_for(20us);
        });
        ASSERT_EQ(errno, EDOM);
        ASSERT_EQ(gettid(), thread);
        ASSERT_TRUE(std::current_exception());
      }
    }
  });
}

// The cycle of turns divides the number between two ticks, so those always fall in the same phase of it.
TEST_F(alone_child_first, lets_the_parent_go_on_whatever_the_phase_of_its_childs_own_spawns) {
  for (int phase = 0; phase < 8; ++phase)
    pool->run([&] {
      const weft::channel<int> request, reply;
      int late_rounds = 0;
      weft::task_group children;
      for (int turn = 0; turn < 2000 + phase; ++turn) this_fiber::yield();
      children.go(at_once, [&] {
        while (request.send(1) && reply.recv()) continue;
      });
      children.go(at_once, [&, due = weft::clock::now() + 1ms] {
        for (const int ball : request) {
          late_rounds += weft::clock::now() > due;
          weft::go(at_once, [] {});
          reply.send(ball);
        }
      });
      EXPECT_LT(late_rounds, 200);
    });
}

// A failure of the rest is a hang.

TEST_P(child_first, lets_the_parent_go_on_beside_children_that_never_stop) {
  pool->run([] {
    const weft::channel<int> ping, pong;
    weft::task_group children;
    children.go(at_once, [&] {
      for (const int ball : ping) pong.send(ball);
    });
    children.go(at_once, [&] {
      while (ping.send(1) && pong.recv()) continue;
    });
    std::atomic<bool> stop = false;
    children.go(at_once, [&] {
      while (!stop) weft::go(at_once, [] {});
    });
    stop = true;
    children.cancel();
    EXPECT_TRUE(children.join());
  });
}

TEST_F(stolen_parent, goes_on_while_its_child_keeps_the_worker) {
  pool->run([] {
    for (int round = 0; round < 20; ++round) {
      // After short turns nobody is called for a parent, and it has to be rescued.
      for (int turn = 0; turn < round % 2 * 1000; ++turn) weft::go(at_once, [] {});
      std::atomic<bool> went_on = false;
      auto child = weft::spawn(at_once, [&] { spin_until([&] { return went_on.load(); }); });
      went_on = true;
    }
  });
  EXPECT_GE(pool->stats().steals + pool->stats().rescues, 1);
}

}  // namespace
