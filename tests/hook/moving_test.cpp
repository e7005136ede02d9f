// Which hooked calls a rescue moves away from a stuck fiber, and what they find afterwards.
#include <search.h>
#include <semaphore.h>

#include <condition_variable>
#include <future>
#include <latch>
#include <list>
#include <semaphore>

#include "tests/hook/programs/c_library.h"
#include "tests/hook/programs/thread_state.h"
#include "tests/hook/scripts.hpp"

namespace {

TEST(a_moved_call, leaves_errno_and_h_errno_right_wherever_its_caller_keeps_their_addresses) {
  for (int (*call)() : {keeps_errno_in_register, keeps_errno_on_stack, keeps_h_errno}) {
    weft::runtime pool(with_moves());
    for (int round = 0; round < 3; ++round) EXPECT_TRUE(pool.run([&] { return behind_stuck_fiber(call); }));
    EXPECT_GE(pool.stats().moved_calls, 3);
  }
}

TEST(a_moved_call, may_be_any_kind_of_wait) {
  scene s;
  const int silent = s.unix_pair()[0];
  set_time_limit(silent, SO_RCVTIMEO, 1ms);
  std::mutex lock;
  std::condition_variable never_signalled;
  std::promise<void> never_set;
  const std::future<void> later = never_set.get_future();
  sem_t empty;
  sem_init(&empty, 0, 0);
  const std::function<bool()> waits[] = {
      [&] { return count_timeouts(silent, 1) == 1; },
      [&] { return later.wait_for(1ms) == std::future_status::timeout; },
      [&] {
        std::unique_lock guard(lock);
        return never_signalled.wait_until(guard, std::chrono::system_clock::now() + 1ms) == std::cv_status::timeout;
      },
      [&] {
        const timespec soon = from_now(1ms);
        return sem_timedwait(&empty, &soon) == -1 && errno == ETIMEDOUT;
      }};
  weft::runtime pool(with_moves());
  // A wait whose time has passed by when it would park doesn't switch.
  for (const auto& wait : waits)
    for (const auto before = pool.stats().moved_calls; pool.stats().moved_calls == before;)
      ASSERT_TRUE(pool.run([&] { return behind_stuck_fiber(wait); })) << &wait - waits;
}

TEST(a_moved_call, lets_the_spare_that_it_has_left_retire) {
  weft::runtime pool(with_moves());
  pool.run([] { behind_stuck_fiber([] { return usleep(1000) == 0 && behind_stuck_fiber(keeps_errno_on_stack); }); });
  EXPECT_GE(pool.stats().spares.work.moved_calls, 1);
  spin_until([&] { return pool.stats().spares.threads == 0; });
}

// TSan holds back the signals and the wake-ups of a raw futex.
#ifndef WEFT_TSAN
TEST(waits_that_no_hook_sees, end_although_each_blocks_a_thread_with_hooked_calls_on_it) {
  constexpr int count = 20;
  weft::runtime pool({.workers = 2, .movable_libraries = "program"});
  std::latch all(count);
  fan_out(pool, count, [&](int) { usleep(5000), all.arrive_and_wait(); });

  std::atomic<int> is_ready = 0;
  fan_out(pool, count,
          [&](int id) { id == 0 ? (usleep(5000), is_ready = 1, is_ready.notify_all()) : is_ready.wait(0); });

  std::counting_semaphore<> limit(4);
  fan_out(pool, count, [&](int) {
    while (!limit.try_acquire_for(100ms)) continue;  // the plain acquire() of libstdc++ 12 can lose a wake-up
    usleep(5000), limit.release();
  });
  EXPECT_GT(pool.stats().moved_calls, 0);
}
#endif

TEST(a_lock_that_a_thread_holds_over_io, does_not_hang_the_fiber_that_has_to_answer) {
  scene s;
  const auto link = s.unix_pair();
  std::mutex client;
  const std::jthread asker([&] {
    const std::lock_guard guard(client);
    char byte = 0;
    put(link[0], "?");
    EXPECT_EQ(read(link[0], &byte, 1), 1);
  });
  weft::runtime pool(with_moves());
  pool.run([&] {
    EXPECT_EQ(read(link[1], s.buffer, 1), 1);
    auto contender = start_on_this_thread([&] { const std::lock_guard guard(client); });
    while (pool.stats().moved_calls == 0) usleep(1000);
    put(link[1], "!");
    contender.get();
  });
}

int sleep_in_comparison() {
  const int number = 1;
  std::size_t count = 1;
  return lfind(&number, &number, &count, sizeof number, [](const void*, const void*) { return usleep(1000); }) !=
         nullptr;
}

int sleep_at_depth(int depth) {
  int (*volatile const again)(int) = sleep_at_depth;
  const volatile int below = depth == 0 ? keeps_errno_on_stack() : again(depth - 1);
  return below;
}

weft::generator<int> sleeping_generator() {
  return weft::generator<int>([](auto& yield) { yield(1), yield(keeps_errno_in_register()); });
}

TEST(a_call_that_may_need_its_thread, stays_there_and_right_and_the_report_says_why) {
  const struct {
    const char* movable;
    std::function<int()> call;
    const char* reason;
  } kinds[] = {{"program", keeps_thread_counter, R"("libthread_counter.so" has thread-locals. If it keeps nothing)"},
               {"program", keeps_specific_object, R"("libspecific_object.so" uses "pthread_getspecific")"},
               {"program", keeps_errno_across_longjmp, R"("libsaved_registers.so" uses "_setjmp")"},
               {"", keeps_errno_on_stack, "add `program` to WEFT_MOVABLE_LIBRARIES"},
               {"program",
                [] {
                  const weft::pin here;
                  return keeps_errno_on_stack();
                },
                "its fiber holds a weft::pin"},
               {"program", [lock = std::make_shared<std::mutex>()] { return holding(*lock), keeps_errno_on_stack(); },
                "holds a thread lock"},
               {"program, libc", sleep_in_comparison, "glibc has called the code that made it"},
               {"program", [] { return sleep_at_depth(200); }, "its stack is too deep"},
               {"program",
                [] {
                  auto numbers = sleeping_generator();
                  return numbers.resume().value_or(0) && numbers.resume().value_or(0);
                },
                "its fiber has used a generator"}};
  stderr_capture log;
  std::atomic<bool> is_released = false;
  std::list<weft::runtime> pools;
  std::vector<weft::task<int>> callers;
  for (const auto& kind : kinds) {
    pools.emplace_back(weft::options{.workers = 1, .spare_workers = 1, .movable_libraries = kind.movable});
    callers.push_back(pools.back().spawn([&] { return behind_stuck_fiber(kind.call, is_released); }));
  }
  for (const auto& kind : kinds) log.await(kind.reason);
  is_released = true;
  for (weft::task<int>& each : callers) EXPECT_TRUE(each.get());
  for (weft::runtime& each : pools) EXPECT_EQ(each.stats().moved_calls, 0);
}

TEST(movable_libraries, let_the_calls_of_a_library_with_thread_locals_move) {
  weft::runtime pool({.workers = 1, .spare_workers = 1, .movable_libraries = " Program, /lib/libthread_counter.so "});
  EXPECT_FALSE(pool.run([] { return behind_stuck_fiber(keeps_thread_counter); }));
  EXPECT_EQ(pool.stats().moved_calls, 1);
}

}  // namespace
