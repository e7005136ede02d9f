#include <alloca.h>
#include <sys/syscall.h>

#include <csignal>
#include <regex>

#include "tests/support/harness.hpp"

namespace {

using weft::guard_kind;

AT_EACH_WORKER_COUNT(stacks);

/// `automatic` is madvise wherever the kernel has it.
struct guards : testing::TestWithParam<std::tuple<guard_kind, int>> {
  weft::options settings{.workers = std::get<1>(GetParam()), .stack_guard = std::get<0>(GetParam())};
};
INSTANTIATE_TEST_SUITE_P(, guards,
                         testing::Combine(testing::Values(guard_kind::automatic, guard_kind::mprotect),
                                          testing::Values(1, 2, 8)),
                         [](const auto& test) {
                           return (std::get<0>(test.param) == guard_kind::mprotect ? "mprotect_" : "auto_") +
                                  std::to_string(std::get<1>(test.param));
                         });

/// Calls `meanwhile` with those bytes still in use.
[[gnu::noinline]] void touch_stack(std::size_t bytes, const std::function<void()>& meanwhile = [] {}) {
  auto* frame = static_cast<volatile char*>(alloca(bytes));
  for (std::size_t offset = 0; offset < bytes; offset += 1024) frame[offset] = 1;
  meanwhile();
  frame[0] = 0;
}

/// Calls `then` with less than `left` bytes of stack.
[[gnu::noinline]] void descend(std::size_t left, void (*then)()) {
  auto* frame = static_cast<volatile char*>(alloca(256));
  if (this_fiber::stack_left() < left) return then();
  descend(left, then);
  frame[0] = 1;
}

TEST_P(guards, name_the_fiber_that_recurses_without_end) {
  EXPECT_DEATH(weft::runtime(settings).spawn({.name = "bottomless"}, descend, 0, nullptr).get(),
               "stack overflow in fiber [0-9]+ \"bottomless\", whose stack is 512 KiB.*WEFT_STACK_SIZE");
}

TEST_P(guards, catch_a_large_frame_near_the_end) {
  auto leap = [] { descend(8 << 10, [] { touch_stack(32 << 10); }); };
  EXPECT_DEATH(weft::runtime(settings).spawn({.name = "leaper", .stack_size = 64 << 10}, leap).get(),
               "stack overflow in fiber [0-9]+ \"leaper\", whose stack is 64 KiB");
}

__attribute__((no_sanitize("undefined"))) void dereference_null() {
  volatile int* volatile nowhere = nullptr;
  *nowhere = 1;
}

TEST_P(guards, leave_a_null_dereference_to_the_programs_own_handler) {
  auto crash = [&] {
    std::signal(SIGSEGV, [](int) { std::_Exit(42); });
    weft::runtime(settings).run(dereference_null);
  };
  EXPECT_EXIT(crash(), testing::ExitedWithCode(42), Not(HasSubstr("overflow")));
  EXPECT_DEATH(weft::runtime(settings).run(dereference_null), Not(HasSubstr("stack overflow in")));
}

TEST_P(guards, let_a_hundred_thousand_fibers_park) {
  const int count = scaled(100'000);
  stderr_capture log;
  weft::runtime pool(settings);
  weft::wait_group everyone_waits(count);
  std::atomic<int> intact = 0;
  fan_out(pool, count, [&](int index) {
    const volatile int mark = index;
    everyone_waits.done();
    everyone_waits.wait();
    intact += mark == index;
  });
  EXPECT_EQ(intact, count);
  // Whether the limit is reached depends on the machine's sysctl.
  EXPECT_THAT(log.text(), testing::MatchesRegex("(weft: [^\n]*vm.max_map_count allows[^\n]*\n)?"));
}

#ifndef WEFT_SANITIZED  // a sanitizer dies when it can't map memory itself

TEST_P(guards, outlast_running_out_of_address_space) {
  constexpr int count = 2000;
  settings.spare_workers = 0;
  weft::runtime pool(settings);
  stderr_capture log;
  weft::wait_group gate(1);
  std::vector<weft::task<int>> tasks;
  tasks.reserve(count);
  // The test's own allocations come first, because malloc fails under the limit too.
  held_workers busy(pool);
  for (int i = 0; i < count; ++i) tasks.push_back(pool.spawn([&, i] { return gate.wait(), i; }));
  std::optional<scoped_limit> tight(std::in_place, RLIMIT_AS, status_bytes("VmSize") + (48 << 20));
  busy.release();

  log.await("\n");
  gate.done();
  for (int i = 0; i < count; ++i) ASSERT_EQ(tasks[i].get(), i);
  tight.reset();
  EXPECT_THAT(log.text(), testing::MatchesRegex("weft: no address space for another stack[^\n]*RLIMIT_AS[^\n]*\n"));
}

TEST(stacks_under_rlimit_data, blame_that_limit) {
  weft::runtime pool({.workers = 1});
  stderr_capture log;
  weft::wait_group gate(1);
  held_workers busy(pool);
  for (int i = 0; i < 2000; ++i) pool.go([&] { gate.wait(); });
  const scoped_limit tight(RLIMIT_DATA, status_bytes("VmData") + (48 << 20));
  busy.release();
  EXPECT_THAT(log.await("\n"), AllOf(HasSubstr("RLIMIT_DATA"), Not(HasSubstr("max_map_count"))));
  gate.done();
  spin_until([&] { return pool.stats().live_fibers == 0; });
}

TEST_P(guards, name_the_fiber_that_has_no_room_for_the_frame_of_a_signal) {
  auto signal_near_the_end = [] {
    std::signal(SIGUSR1, [](int) {});
    syscall(SYS_tgkill, getpid(), gettid(), 0);  // binds the names while there is room
    descend(900, [] { syscall(SYS_tgkill, getpid(), gettid(), SIGUSR1); });
  };
  EXPECT_DEATH(weft::runtime(settings).spawn({.name = "cramped"}, signal_near_the_end).get(),
               "stack overflow in fiber [0-9]+ \"cramped\"");
}

TEST(the_default_stack, is_enough_for_a_regex_on_a_long_line) {
  EXPECT_TRUE(weft::runtime().run([] { return std::regex_match(std::string(1200, 'x'), std::regex(".*")); }));
}

#endif

TEST_P(stacks, go_back_to_the_kernel_after_a_spike) {
  const int count = scaled(10'000);
  const long before = status_bytes("VmRSS");
  long peak = 0;
  std::atomic<int> arrived = 0;
  weft::wait_group everyone_waits(count);
  fan_out(*pool, count, [&](int) {
    // It parks at that depth, or a slow spike would be trimmed before its peak.
    touch_stack(64 << 10, [&] {
      if (++arrived == count) peak = status_bytes("VmRSS");
      everyone_waits.done();
      everyone_waits.wait();
    });
  });
  for (const weft::deadline guard(60s); pool->stats().stacks > 16 * workers;) ASSERT_TRUE(this_fiber::sleep_for(50ms));
  if (!plain_build) return;
  EXPECT_GT(peak - before, count * (60L << 10));
  EXPECT_LT(status_bytes("VmRSS") - before, (peak - before) / 10);
}

TEST_P(stacks, come_in_any_size_within_the_limits) {
  for (const std::size_t size : {16UL << 10, 100'000UL, 64UL << 20, 1UL << 30})
    EXPECT_NEAR(pool->spawn({.stack_size = size}, this_fiber::stack_left).get(), size, 6 << 10);
  for (const std::size_t size : {1UL, (1UL << 30) + 1, SIZE_MAX})
    EXPECT_THAT([&] { pool->go({.stack_size = size}, [] {}); },
                testing::ThrowsMessage<std::invalid_argument>(HasSubstr("16KiB to 1GiB")));
  EXPECT_EQ(pool->stats().live_fibers, 0);
}

}  // namespace
