#include <spawn.h>
#include <sys/wait.h>

#include "tests/support/harness.hpp"

namespace {

struct process : testing::TestWithParam<int> {
  /// Runs programs/ending.cpp so many times.
  static void expect_clean(std::string way, int times) {
    setenv("WEFT_WORKERS", std::to_string(GetParam()).c_str(), 1);
    std::string program = ENDING;
    const std::array<char*, 3> arguments{program.data(), way.data(), nullptr};
    for (int run = 0; run < times; ++run) {
      pid_t child = 0;
      int status = 0;
      ASSERT_EQ(posix_spawn(&child, program.c_str(), nullptr, nullptr, arguments.data(), environ), 0);
      ASSERT_EQ(waitpid(child, &status, 0), child);
      ASSERT_TRUE(testing::ExitedWithCode(7)(status)) << "status " << status << " in run " << run;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, process, testing::Values(1, 2, 8), testing::PrintToStringParamName());

TEST_P(process, returns_from_main_with_fibers_parked_and_running) { expect_clean("return", scaled(500)); }
TEST_P(process, exits_on_a_fiber) { expect_clean("exit-fiber", scaled(500)); }
TEST_P(process, exits_on_another_thread) { expect_clean("exit-thread", scaled(50)); }
TEST_P(process, returns_from_main_during_blocking_calls) { expect_clean("blocking", scaled(500)); }
TEST_P(process, exits_in_a_blocking_call) { expect_clean("exit-blocking", scaled(50)); }
TEST_P(process, stops_its_fibers_before_statics_are_destroyed) { expect_clean("statics", 3); }
TEST_P(process, stops_fibers_on_their_own_threads_too) { expect_clean("statics-own-thread", 2); }
TEST_P(process, exits_on_a_fibers_own_thread) { expect_clean("exit-own-thread", scaled(50)); }
TEST_P(process, destroys_a_static_coroutine_that_awaits_a_task) { expect_clean("coroutine", 10); }
TEST_P(process, is_not_held_up_by_a_spinning_fiber) { expect_clean("spinning", 2); }
TEST_P(process, forks_and_execs_from_a_fiber) { expect_clean("fork-exec", 3); }

#ifndef WEFT_SANITIZED  // a sanitizer has threads of its own, and its locks don't survive a fork
TEST_P(process, starts_no_thread_by_linking_weft) { expect_clean("no-thread", 1); }
TEST_P(process, uses_weft_in_a_forked_child) { expect_clean("fork", 5); }
TEST_P(process, shares_no_signal_with_a_forked_child) { expect_clean("fork-signals", 3); }
#endif

}  // namespace
