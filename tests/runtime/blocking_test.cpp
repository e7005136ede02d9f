#include <sched.h>

#include <latch>

#include "runtime/src/settings/cpu_budget.hpp"
#include "tests/support/harness.hpp"

namespace {

AT_EACH_WORKER_COUNT(blocking);

TEST_P(blocking, returns_rethrows_and_brings_errno_back) {
  on_fiber_and_thread([] {
    int place = 0;
    EXPECT_EQ(*weft::blocking([owned = std::make_unique<int>(7)]() mutable { return std::move(owned); }), 7);
    EXPECT_EQ(&weft::blocking([&]() -> int& { return place; }), &place);
    EXPECT_THROW(weft::blocking([] { throw std::range_error("thrown"); }), std::range_error);
    EXPECT_EQ(weft::blocking([] { return close(-1); }), -1);
    EXPECT_EQ(errno, EBADF);
    EXPECT_EQ(weft::blocking([] { return weft::blocking(this_fiber::id); }), 0);
  });
}

TEST_P(blocking, calls_overlap_and_hold_no_worker) {
  constexpr int calls = 64;
  std::latch all_inside(calls + 1);
  weft::task_group callers(*pool);
  for (int i = 0; i < calls; ++i) callers.go([&] { weft::blocking([&] { all_inside.arrive_and_wait(); }); });
  spin_until([&] { return pool->stats().blocking.busy == calls; });
  pool->run([&] { all_inside.count_down(); });
  callers.wait();
}

TEST_P(blocking, is_not_interrupted) {
  weft::wait_group gate(1);
  auto caller = spawn_parked(*pool, [&] {
    const weft::deadline passed(0s);
    return weft::blocking([&] { return gate.wait(), 7; });
  });
  caller.cancel();
  this_fiber::sleep_for(1ms);
  EXPECT_FALSE(caller.done());
  gate.done();
  EXPECT_EQ(caller.get(), 7);
}

TEST_P(blocking, needs_one_thread_for_calls_in_a_row) {
  pool->run([] {
    for (int i = 0; i < scaled(5000); ++i) weft::blocking([] {});
  });
  EXPECT_EQ(pool->stats().blocking.threads, 1);
}

TEST_P(blocking, loses_no_call_while_threads_come_and_go) {
  weft::runtime brief({.workers = workers, .blocking_threads = 2, .blocking_idle_time = 1ms});
  std::atomic<int> calls = 0;
  fan_out(brief, 3, [&](int stream) {
    dice random(stream);
    for (int i = 0; i < 200; ++i) {
      this_fiber::sleep_for(800us + random.up_to(2500us));
      weft::blocking([&] { ++calls; });
    }
  });
  EXPECT_EQ(calls, 600);
}

TEST(setting_blocking_threads, is_the_limit_past_which_calls_queue_in_order) {
  weft::runtime pool({.workers = 1, .blocking_threads = 3});
  std::array<weft::wait_group, 3> gates;
  std::vector<weft::task<>> callers;
  for (auto& gate : gates) {
    gate.add();
    callers.push_back(spawn_parked(pool, [&] { weft::blocking([&] { gate.wait(); }); }));
  }
  std::vector<int> order;
  for (int i = 0; i < 5; ++i)
    callers.push_back(spawn_parked(pool, [&, i] { weft::blocking([&] { order.push_back(i); }); }));
  spin_until([&] { return pool.stats().blocking.busy == 3; });
  EXPECT_EQ(pool.stats().blocking.threads, 3);
  EXPECT_EQ(pool.stats().blocking.queued, 5);
  gates[0].done();
  callers.back().get();
  EXPECT_THAT(order, ElementsAre(0, 1, 2, 3, 4));
  gates[1].done();
  gates[2].done();
}

TEST(setting_blocking_idle_time, ends_the_threads_that_a_light_load_leaves_idle) {
  weft::runtime pool({.workers = 1, .blocking_idle_time = 20ms});
  const std::size_t before = running_threads();
  std::latch all_inside(16);
  fan_out(pool, 16, [&](int) { weft::blocking([&] { all_inside.arrive_and_wait(); }); });
  pool.run([&] {
    while (pool.stats().blocking.threads > 1) weft::blocking([] {});
  });
  spin_until([&] { return running_threads() == before; });
  EXPECT_EQ(pool.run([] { return weft::blocking([] { return 7; }); }), 7);
}

TEST(blocking_pool, ends_with_its_runtime) {
  auto use_one = [] {
    weft::runtime pool({.workers = 2});
    fan_out(pool, 8, [](int) { weft::blocking(sched_yield); });
  };
  use_one();  // a sanitizer starts a thread of its own with the first
  const std::size_t before = running_threads();
  for (int i = 0; i < 100; ++i) use_one();
  // Well within the idle time: a joined thread stays listed for a moment, but not for seconds.
  EXPECT_LE(running_threads(), before + 10);
}

TEST(blocking_pool, is_not_pinned_with_the_workers) {
  weft::runtime pool({.workers = 1, .pin_workers = true});
  EXPECT_EQ(pool.run([] { return weft::blocking(weft::detail::allowed_cpus); }), weft::detail::allowed_cpus());
}

#ifndef WEFT_SANITIZED  // a sanitizer can't run under an address-space limit
TEST(blocking_pool, says_so_when_no_thread_can_start_and_recovers) {
  weft::runtime pool({.workers = 1});
  pool.run([] {
    {
      const scoped_limit no_room_for_a_stack(RLIMIT_AS, status_bytes("VmSize") + (64 << 10));
      EXPECT_THAT([] { weft::blocking([] { FAIL(); }); },
                  testing::ThrowsMessage<std::system_error>(HasSubstr("can't start a thread")));
    }
    EXPECT_EQ(weft::blocking([] { return 7; }), 7);
  });
}
#endif

TEST(blocking_calls, each_start_with_no_fiber_local_set) {
  weft::runtime pool({.workers = 1, .blocking_threads = 1});
  weft::fiber_local<std::string> user;
  for (const char* name : {"ada", "bo"})
    EXPECT_EQ(pool.run([&] { return weft::blocking([&] { return std::exchange(*user, name); }); }), "");
}

TEST_P(blocking, spawns_on_the_runtime_of_its_caller) {
  auto where = [] { return &weft::current_runtime(); };
  EXPECT_EQ(pool->run([&] { return weft::blocking([&] { return weft::spawn(where).get(); }); }), &*pool);
}

TEST(blocking_pool, says_so_when_it_is_full_and_makes_no_progress) {
  weft::runtime pool({.workers = 1, .blocking_threads = 1});
  stderr_capture log;
  weft::event released;
  auto call = [&] { return weft::blocking([&] { return released.wait(); }); };
  std::array calls{spawn_parked(pool, call), spawn_parked(pool, call)};
  EXPECT_THAT(log.await("\n"),
              testing::ContainsRegex("all 1 threads for weft::blocking are busy.*WEFT_BLOCKING_THREADS"));
  released.set();
}

}  // namespace
