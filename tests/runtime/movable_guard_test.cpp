// Before Linux 6.13 a guard costs mappings, so a large server has more stacks than guards.
#include <algorithm>
#include <fstream>

#include "tests/support/harness.hpp"

#ifndef WEFT_SANITIZED  // which is too slow for so many stacks
namespace {

/// Writes just below the caller's stack, and returns if nothing stops that.
void step_past_the_end() {
  const auto beyond = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - this_fiber::stack_left() - 8192;
  *reinterpret_cast<volatile char*>(beyond) = 1;  // NOLINT(performance-no-int-to-ptr): it is in the guard.
}

struct among_more_stacks_than_guards : testing::TestWithParam<int> {
  among_more_stacks_than_guards() { std::ifstream("/proc/sys/vm/max_map_count") >> most_mappings; }

  /// Runs `body` in so many fibers that the guards which move must all do so. Returns once each has called `arrived`.
  void start_crowd(weft::runtime& pool, auto body) const {
    weft::wait_group all(crowd());
    for (long index = 0; index < crowd(); ++index) pool.go([&all, body] { body([&all] { all.done(); }); });
    all.wait();
  }
  void park_crowd(weft::runtime& pool) const {
    start_crowd(pool, [](auto arrived) { arrived(), this_fiber::sleep_for(1h); });
  }
  long crowd() const { return std::min(most_mappings / 4, 270'000L) + 300; }

  weft::options settings{.workers = GetParam(), .stack_size = 32 << 10, .stack_guard = weft::guard_kind::mprotect};
  long most_mappings = 0;
};
INSTANTIATE_TEST_SUITE_P(, among_more_stacks_than_guards, testing::Values(1, 2), testing::PrintToStringParamName());

constexpr const char* late_overflows = "stack overflow in fiber [0-9]+ \"late\"";

TEST_P(among_more_stacks_than_guards, a_new_fiber_has_one) {
  auto overflow = [&] {
    weft::runtime pool(settings);
    park_crowd(pool);
    pool.spawn({.name = "late"}, step_past_the_end).get();
  };
  EXPECT_DEATH(overflow(), late_overflows);
}

TEST_P(among_more_stacks_than_guards, a_fiber_gets_one_back_when_it_resumes) {
  auto overflow = [&] {
    weft::runtime pool(settings);
    weft::event go_on;
    park_crowd(pool);
    auto late = spawn_parked(pool, [&] { go_on.wait().value(), step_past_the_end(); }, {.name = "late"});
    park_crowd(pool);
    go_on.set();
    late.get();
  };
  EXPECT_DEATH(overflow(), late_overflows);
}

TEST_P(among_more_stacks_than_guards, so_do_a_generator_and_the_fiber_that_it_returns_to) {
  auto overflow = [&](bool in_generator) {
    weft::runtime pool(settings);
    weft::event go_on;
    auto wait_in_generator = [&] {
      weft::generator<int>([&](auto& yield) {
        go_on.wait().value();
        if (in_generator) step_past_the_end();
        yield(1);
      }).resume();
      step_past_the_end();
    };
    park_crowd(pool);
    auto late = spawn_parked(pool, wait_in_generator, {.name = "late"});
    park_crowd(pool);
    go_on.set();
    late.get();
  };
  EXPECT_DEATH(overflow(true), late_overflows);
  EXPECT_DEATH(overflow(false), late_overflows);
}

TEST_P(among_more_stacks_than_guards, a_running_fiber_keeps_its_own) {
  auto overflow = [&] {
    settings.workers = GetParam() + 1;
    weft::runtime pool(settings);
    std::atomic<int> stage = 0;
    park_crowd(pool);
    auto late = pool.spawn({.name = "late"}, [&] {
      for (stage = 1; stage != 2;) std::this_thread::sleep_for(1ms);
      step_past_the_end();
    });
    spin_until([&] { return stage == 1; });
    park_crowd(pool);
    stage = 2;
    late.get();
  };
  EXPECT_DEATH(overflow(), late_overflows);
}

TEST_P(among_more_stacks_than_guards, fibers_that_never_park_all_run_and_half_of_the_mappings_stay_free) {
  stderr_capture log;
  const long before = mappings();
  std::atomic<bool> all_have_run = false;
  weft::wait_group still_yielding(crowd());
  weft::runtime pool(settings);
  start_crowd(pool, [&](auto arrived) {
    for (int round = 0; round < 3; ++round) this_fiber::yield();
    for (arrived(); !all_have_run;) this_fiber::yield();
    still_yielding.done();
    this_fiber::sleep_for(1h);
  });
  // The list of mappings is read in pieces, so a guard that moved meanwhile could be counted twice.
  all_have_run = true;
  still_yielding.wait();
  EXPECT_LT(mappings() - before, most_mappings / 2 + 300);
  // Whether the limit is reached depends on the machine's sysctl.
  if (crowd() > most_mappings / 4) {
    EXPECT_THAT(log.text(), testing::MatchesRegex("weft: [^\n]*vm.max_map_count allows[^\n]*\n"));
  }
}

}  // namespace
#endif
