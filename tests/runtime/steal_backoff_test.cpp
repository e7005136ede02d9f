#include "runtime/src/scheduler/steal_backoff.hpp"

#include "tests/support/harness.hpp"

namespace {

struct steal_backoff : testing::Test {
  /// Steals, runs what it stole for `run`, and returns the delay that follows.
  weft::clock::duration after_a_steal_of(weft::clock::duration run, weft::clock::duration longest = 20us) {
    delay.stole(now);
    now += run;
    return delay.next(now, longest);
  }

  weft::detail::steal_backoff delay;
  weft::clock::time_point now{1h};
};

TEST_F(steal_backoff, is_none_before_the_first_steal) { EXPECT_EQ(delay.next(now, 20us), 0us); }

TEST_F(steal_backoff, grows_up_to_its_limit_while_stolen_fibers_park_at_once) {
  for (const auto wanted : {1us, 3us, 7us, 15us, 20us, 20us}) EXPECT_EQ(after_a_steal_of(1us), wanted);
  EXPECT_EQ(after_a_steal_of(1us, 0us), 0us);
}

TEST_F(steal_backoff, ends_with_the_first_steal_that_pays) {
  for (int steal = 0; steal < 10; ++steal) after_a_steal_of(1us);
  EXPECT_EQ(after_a_steal_of(50us), 0us);
}

}  // namespace
