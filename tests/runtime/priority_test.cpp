#include "runtime/src/queues/time_shares.hpp"
#include "tests/support/harness.hpp"

namespace {

using weft::priority;
using weft::detail::time_shares;

/// The time that each priority has of 21 s, if its turns take `lengths`. One of no length is never ready.
std::array<double, 3> seconds_of(std::array<weft::clock::duration, 3> lengths, time_shares&& shares = {}) {
  const std::array ready{lengths[0] != 0s, lengths[1] != 0s, lengths[2] != 0s};
  std::array<double, 3> had{};
  std::size_t ran = 1;
  for (weft::clock::time_point now; now.time_since_epoch() < 21s; now += lengths[ran]) {
    ran = shares.next(ran, ready, now);
    had[ran] += lengths[ran] / 1.0s;
  }
  return had;
}

auto about(double seconds) { return testing::DoubleNear(seconds, 0.05); }

TEST(shares_of_time, are_sixteen_to_four_to_one_however_long_the_turns) {
  EXPECT_THAT(seconds_of({100us, 100us, 100us}), ElementsAre(about(16), about(4), about(1)));
  EXPECT_THAT(seconds_of({50us, 1ms, 20ms}), ElementsAre(about(16), about(4), about(1)));
}

TEST(shares_of_time, go_to_those_who_want_them) {
  EXPECT_THAT(seconds_of({0s, 1ms, 1ms}), ElementsAre(0, about(16.8), about(4.2)));
  EXPECT_THAT(seconds_of({0s, 0s, 1ms}), ElementsAre(0, 0, about(21)));
}

TEST(shares_of_time, are_not_saved_up) {
  time_shares shares;
  weft::clock::time_point now;
  for (int turn = 0; turn < 1000; ++turn) shares.next(0, {true, false, false}, now += 1ms);
  int background_turns = 0;
  for (std::size_t turn = 0, ran = 0; turn < 17; ++turn)
    background_turns += (ran = shares.next(ran, {true, false, true}, now += 1ms)) == 2;
  EXPECT_EQ(background_turns, 1);
}

struct priorities : on_any_workers {};
INSTANTIATE_TEST_SUITE_P(, priorities, testing::Values(1, 2), testing::PrintToStringParamName());

TEST_P(priorities, pass_to_tasks_and_groups_but_not_to_detached_fibers) {
  EXPECT_EQ(pool->run(this_fiber::get_priority), priority::normal);
  pool->spawn({.priority = priority::background},
              [] {
                EXPECT_EQ(weft::spawn(this_fiber::get_priority).get(), priority::background);
                EXPECT_EQ(weft::spawn({.priority = priority::high}, this_fiber::get_priority).get(), priority::high);
                this_fiber::set_priority(priority::high);
                EXPECT_EQ(weft::spawn({.child_first = true}, this_fiber::get_priority).get(), priority::high);
                const weft::channel<priority> seen(1);
                auto report = [&] { seen.send(this_fiber::get_priority()); };
                weft::task_group children;
                children.go(report);
                EXPECT_EQ(seen.recv().value(), priority::high);
                weft::wait_group detached;
                detached.go(report);
                EXPECT_EQ(seen.recv().value(), priority::normal);
                detached.wait();
              })
      .get();
  // The next job may get the same stack.
  EXPECT_EQ(pool->run(this_fiber::get_priority), priority::normal);
}

}  // namespace
