// Threads that stand in for stuck workers. A failure here is usually a hang.
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include <mutex>
#include <sstream>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

/// Fibers that each keep a thread until they are released. It returns once all of them do.
class hogs {
 public:
  enum kind : std::uint8_t { computing, blocked };

  hogs(weft::runtime& pool, std::size_t count, kind how = computing) : fibers_(pool) { add(count, how), await(count); }
  ~hogs() { release(); }

  void add(std::size_t count, kind how = computing) {
    for (std::size_t made = 0; made < count; ++made)
      fibers_.go([this, how] {
        ++stuck_;
        for (std::uint64_t one = 0; !is_released_;)
          if (how == blocked) syscall(SYS_read, bell_.get(), &one, sizeof one);
      });
  }
  void await(std::size_t count) const {
    while (stuck_ < count) std::this_thread::sleep_for(1ms);
  }
  void release() {
    is_released_ = true;
    eventfd_write(bell_.get(), 1000);
    fibers_.wait();
  }

 private:
  weft::detail::scoped_fd bell_{eventfd(0, EFD_SEMAPHORE)};
  std::atomic<std::size_t> stuck_ = 0;
  std::atomic<bool> is_released_ = false;
  weft::task_group fibers_;
};

struct spares : testing::WithParamInterface<int>, with_runtime {
  spares() : with_runtime(GetParam(), 64) {}

  weft::spare_stats now() const { return pool->stats().spares; }
  static void await(const std::function<bool()>& condition) {
    while (!condition()) std::this_thread::sleep_for(1ms);
  }
  /// By then the watcher has had a hundred chances to start a spare.
  void await_long_delay() const {
    await([&] { return pool->queue_delay() > 100ms; });
  }
};
INSTANTIATE_TEST_SUITE_P(, spares, testing::Values(1, 2), testing::PrintToStringParamName());

TEST_P(spares, serve_timers_sockets_and_new_fibers_while_every_worker_is_stuck) {
  for (const hogs::kind how : {hogs::computing, hogs::blocked}) {
    connection link;
    std::atomic<bool> all_stuck = false;
    auto sleeper = spawn_parked(*pool, [&] {
      while (!all_stuck) this_fiber::sleep_for(10ms);
    });
    auto reader = spawn_parked(*pool, [&] { return read_text(link.near); });
    const hogs stuck(*pool, 3 * workers, how);
    all_stuck = true;
    link.far.write_all("turn").value();
    sleeper.get();
    EXPECT_EQ(reader.get(), "turn");
    EXPECT_EQ(pool->run([] { return 7; }), 7);
    EXPECT_GT(now().threads, 2 * workers);
  }
}

TEST_P(spares, show_in_stats_metrics_and_dumps_apart_from_the_workers) {
  const hogs stuck(*pool, workers + 1, hogs::blocked);
  await([&] { return now().on_duty > 0; });
  const weft::runtime_stats stats = pool->stats();
  EXPECT_EQ(stats.workers.size(), workers);
  EXPECT_GE(stats.spares.work.switches, 1);
  EXPECT_EQ(stats.switches, workers + 1);
  EXPECT_EQ(stats.live_fibers, workers + 1);
  std::ostringstream text;
  pool->write_metrics(text);
  pool->dump(text);
  for (const char* line : {"\nweft_spare_threads [1-9]", "\nweft_spares_started_total [1-9]",
                           "\nweft_switches_total.worker=\"spares\". 1\n", " and [1-9] spares?: ", "on spare worker "})
    EXPECT_THAT(text.str(), testing::ContainsRegex(line));
}

TEST_P(spares, retire_without_their_descriptors_and_come_again_on_the_same_threads) {
  restart_with_spares(2);
  const std::size_t descriptors = open_descriptors(), threads = running_threads();
  for (std::uint64_t round = 1; round <= 2; ++round) {
    hogs(*pool, workers + 2).release();
    await([&] { return now().threads == 0; });
    EXPECT_EQ(now().on_duty, 0);
    EXPECT_GE(now().started, 2 * round);
    EXPECT_EQ(open_descriptors(), descriptors);
    await([&] { return running_threads() <= threads + 2; });
  }
}

TEST_P(spares, leave_their_timers_and_sockets_to_the_workers) {
  connection link;
  const plain_pipe pipe;
  hogs stuck(*pool, workers);
  auto reader = spawn_parked(*pool, [&] { return read_text(link.near); });
  auto poller = spawn_parked(*pool, [&] { return weft::wait_readable(pipe.reader.get()); });
  auto for_ever = spawn_parked(*pool, [] { return this_fiber::sleep_for(1h); });
  const auto due = weft::clock::now() + 1500ms;
  auto sleeper = spawn_parked(*pool, [&] { return this_fiber::sleep_until(due) && weft::clock::now() >= due; });
  stuck.release();
  await([&] { return now().threads == 0; });

  link.far.write_all("late").value();
  EXPECT_EQ(write(pipe.writer.get(), "!", 1), 1);
  EXPECT_EQ(reader.get(), "late");
  EXPECT_TRUE(poller.get());
  EXPECT_TRUE(sleeper.get());
  for_ever.cancel();
  EXPECT_EQ(for_ever.get().error(), canceled);
}

TEST_P(spares, stay_for_as_long_as_a_fiber_is_pinned_to_them) {
  connection link;
  hogs stuck(*pool, workers);
  auto pinned = spawn_parked(*pool, [&] {
    const weft::pin here;
    const pid_t thread = gettid();
    return read_text(link.near) == "late" && this_fiber::sleep_for(1ms) && gettid() == thread;
  });
  // These bring more spares, which are dismissed when that one is, and retire when it would have.
  stuck.add(workers + 1);
  stuck.await(2 * workers + 1);
  stuck.release();
  await([&] { return now().threads <= 1 && now().on_duty == 0; });
  EXPECT_EQ(now().threads, 1);
  link.far.write_all("late").value();
  EXPECT_TRUE(pinned.get());
  await([&] { return now().threads == 0; });
}

#ifndef WEFT_TSAN  // to which a thread lock belongs to its thread
// A send may give way, and then the next fibers block their threads on the lock.
TEST_P(spares, run_a_fiber_that_gave_way_under_a_lock_which_the_workers_wait_for) {
  std::mutex lock;
  const weft::channel<int> lines(weft::unbounded);
  fan_out(*pool, 4, [&](int) {
    for (int line = 0; line < scaled(20'000); ++line) {
      const std::lock_guard guard(lock);
      lines.send(line);
    }
  });
  EXPECT_EQ(lines.size(), 4 * scaled(20'000));
}
#endif

TEST_P(spares, block_the_signals_that_the_workers_do_and_leave_the_rest_to_the_program) {
  auto is_blocked = [](int number) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    return sigismember(&mask, number) == 1;
  };
  std::jthread([&] {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &one, nullptr);
    restart_with_spares(1);
  }).join();
  const hogs stuck(*pool, workers);
  EXPECT_EQ(pool->run([&] { return std::pair(is_blocked(SIGUSR1), is_blocked(SIGUSR2)); }), std::pair(true, false));
}

TEST_P(spares, do_not_start_while_nobody_waits) {
  pool->run([] { spin_for(50ms); });
  EXPECT_EQ(now().started, 0);
}

TEST(a_spare, comes_to_help_a_worker_that_is_free_but_cannot_keep_up) {
  weft::runtime pool({.workers = 2});
  const hogs stuck(pool, 1);
  fan_out(pool, 4, [&](int) {
    while (pool.stats().spares.work.switches == 0) spin_for(20us), this_fiber::yield();
  });
  EXPECT_GE(pool.stats().spares.started, 1);
}

TEST(a_spare, puts_the_cpu_of_a_blocked_worker_to_use_for_a_batch) {
  weft::runtime pool({.workers = 2});
  const hogs stuck(pool, 1, hogs::blocked);
  weft::task_group batch(pool);
  for (int job = 0; job < 20'000; ++job)
    batch.go([&] {
      if (pool.stats().spares.started == 0) spin_for(100us);
    });
  batch.wait();
  EXPECT_GE(pool.stats().spares.started, 1);
}

// As a logging library's statement does, when one of its arguments waits.
TEST_P(spares, keep_their_thread_locals_for_a_fiber_that_still_points_there) {
  weft::event go_on;
  std::weak_ptr<int> threads_own;
  hogs stuck(*pool, workers);
  auto logger = spawn_parked(*pool, [&] {
    thread_local const auto line = std::make_shared<int>(7);
    threads_own = line;
    const int* const kept = line.get();
    return go_on.wait() ? *kept : 0;
  });
  stuck.release();
  await([&] { return now().threads == 0; });
  ASSERT_FALSE(threads_own.expired());
  go_on.set();
  EXPECT_EQ(logger.get(), 7);
  pool.reset();
  EXPECT_TRUE(threads_own.expired());
}

TEST_P(spares, have_no_scheduling_flag_that_a_fiber_could_not_clear) {
  const hogs stuck(*pool, workers);
  EXPECT_EQ(pool->run([] { return sched_getscheduler(0); }), sched_getscheduler(0));
}

TEST_P(spares, keep_to_their_limit) {
  for (const std::size_t limit : {0, 2}) {
    restart_with_spares(limit);
    hogs stuck(*pool, workers + limit, hogs::blocked);
    auto waiting = pool->spawn([] { return 7; });
    await_long_delay();
    EXPECT_FALSE(waiting.done());
    EXPECT_EQ(now().started, limit);
    stuck.release();
    EXPECT_EQ(waiting.get(), 7);
  }
}

TEST_P(spares, lose_nothing_when_one_cannot_start) {
  stderr_capture log;
  const hogs stuck(*pool, workers);
  std::optional<scoped_limit> no_epoll(std::in_place, RLIMIT_NOFILE, 0);
  auto waiting = pool->spawn([] { return 7; });
  await_long_delay();
  no_epoll.reset();
  log.await("can't start");
  EXPECT_EQ(waiting.get(), 7);
  EXPECT_THAT(log.text(), testing::MatchesRegex("weft: can't start a spare worker [^\n]*open files[^\n]*\n"));
}

#ifndef WEFT_SANITIZED  // a sanitizer dies when it can't map memory itself
TEST_P(spares, lose_nothing_when_there_is_no_room_for_a_thread) {
  stderr_capture log;
  const hogs stuck(*pool, workers);
  std::optional<scoped_limit> tight(std::in_place, RLIMIT_AS, status_bytes("VmSize") + (1 << 20));
  auto waiting = pool->spawn([] { return 7; });
  log.await("can't start a spare worker");
  tight.reset();
  EXPECT_EQ(waiting.get(), 7);
}
#endif

TEST_P(spares, end_with_their_runtime) {
  const std::size_t threads = running_threads();
  hogs(*pool, workers + 3).release();
  await([&] { return now().threads == 0; });
  hogs(*pool, workers + 1).release();
  pool.reset();
  await([&] { return running_threads() <= threads - workers - 1; });
  EXPECT_LT(running_threads(), threads);
}

}  // namespace
