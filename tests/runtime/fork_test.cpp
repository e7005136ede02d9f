#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

#ifndef WEFT_SANITIZED  // whose locks don't survive a fork
namespace {

int exit_status_of(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST(a_forked_child, says_what_it_lacks_and_fails_when_its_fiber_returns) {
  for (const bool own_thread : {false, true}) {
    weft::runtime pool({.workers = 2});
    auto left_behind = spawn_parked(pool, [] { this_fiber::sleep_for(1h); });
    stderr_capture log;
    EXPECT_EQ(exit_status_of(pool.spawn({.own_thread = own_thread}, fork).get()), 70);
    EXPECT_THAT(log.text(), AllOf(HasSubstr("weft: 1 fiber(s) that were started before a fork don't run"),
                                  HasSubstr("Call daemon before weft::run")));
    left_behind.cancel();
  }
}

TEST(a_forked_child, fails_when_its_blocking_call_returns) {
  stderr_capture log;
  EXPECT_EQ(exit_status_of(weft::runtime({.workers = 1}).run([] { return weft::blocking(fork); })), 70);
  EXPECT_THAT(log.text(), HasSubstr("Call daemon before weft::run"));
}

TEST(a_forked_child, finds_no_lock_of_wefts_held) {
  auto use_weft = [] {
    weft::fiber_local<int> key;
    int sum = 0;
    // To its end: an unfinished one is unwound, and some builds of libgcc then hold the dynamic loader's lock.
    for (const int value : weft::generator<int>([](auto& yield) { yield(7); })) sum += value;
    return sum + *key;
  };
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) use_weft();
  });
  for (int round = 0; round < 300; ++round) {
    const pid_t child = fork();
    if (child == 0) std::_Exit(use_weft());
    ASSERT_EQ(exit_status_of(child), 7);
  }
}

/// A child that dies with the thread that has forked it.
class dependant {
 public:
  void start() {
    char byte = 0;
    pid_ = fork();
    if (pid_ != 0) {
      EXPECT_EQ(read(up_.reader.get(), &byte, 1), 1);
      return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::_Exit(write(up_.writer.get(), &byte, 1) == 1 && read(down_.reader.get(), &byte, 1) == 1 ? 7 : 1);
  }
  bool ends_by_itself() const { return write(down_.writer.get(), "x", 1) == 1 && exit_status_of(pid_) == 7; }

 private:
  plain_pipe up_, down_;
  pid_t pid_ = 0;
};

// Another thread goes idle later, so when that one has retired, the first would have too.
TEST(a_thread_that_has_forked, stays_in_its_pool_until_the_child_has_ended) {
  weft::runtime pool({.workers = 1, .blocking_idle_time = 1ms});
  for (const bool own_thread : {false, true}) {
    dependant child;
    weft::event other_runs, released;
    pid_t forker = 0, other = 0;
    auto await_end_of = [](pid_t thread) { spin_until([=] { return tgkill(getpid(), thread, 0) != 0; }); };
    auto later = pool.spawn({.own_thread = own_thread}, [&] {
      weft::blocking([&] { other = gettid(), other_runs.set(), released.wait().value(); });
    });
    other_runs.wait().value();
    pool.spawn({.own_thread = own_thread}, [&] { weft::blocking([&] { forker = gettid(), child.start(); }); }).get();
    released.set();
    await_end_of(other);
    EXPECT_TRUE(child.ends_by_itself());
    await_end_of(forker);
  }
}

TEST(a_spare_that_has_forked, stays_until_the_child_has_ended) {
  weft::runtime pool({.workers = 1, .spare_workers = 4});
  auto await_spares = [&](std::size_t most) {
    while (pool.stats().spares.threads > most) std::this_thread::sleep_for(5ms);
  };
  dependant child;
  std::atomic<int> stage = 0;
  auto hog = [&](int reached) {
    return pool.spawn([&, reached] { stage = reached, spin_until([&] { return stage == 3; }); });
  };
  auto on_worker = hog(1);
  spin_until([&] { return stage == 1; });
  auto on_spare = pool.spawn([&] { child.start(), stage = 2, spin_until([&] { return stage == 3; }); });
  spin_until([&] { return stage == 2; });
  hog(3).get();
  await_spares(1);
  std::this_thread::sleep_for(100ms);  // in which it would have followed the other
  EXPECT_EQ(pool.stats().spares.threads, 1);
  EXPECT_TRUE(child.ends_by_itself());
  await_spares(0);
}

}  // namespace
#endif
