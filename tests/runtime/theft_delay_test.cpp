#include "runtime/src/theft_delay.hpp"

#include "tests/support/harness.hpp"

namespace {

struct theft_delay : testing::Test {
  /// Steals, runs what it stole for `run`, and returns the delay that follows.
  weft::clock::duration after_a_theft_of(weft::clock::duration run, weft::clock::duration longest = 20us) {
    delay.stole(now);
    now += run;
    return delay.next(now, longest);
  }

  weft::detail::theft_delay delay;
  weft::clock::time_point now{1h};
};

TEST_F(theft_delay, is_none_before_the_first_theft) { EXPECT_EQ(delay.next(now, 20us), 0us); }

TEST_F(theft_delay, grows_up_to_its_limit_while_stolen_fibers_park_at_once) {
  for (const auto wanted : {1us, 3us, 7us, 15us, 20us, 20us}) EXPECT_EQ(after_a_theft_of(1us), wanted);
  EXPECT_EQ(after_a_theft_of(1us, 0us), 0us);
}

TEST_F(theft_delay, ends_with_the_first_theft_that_pays) {
  for (int theft = 0; theft < 10; ++theft) after_a_theft_of(1us);
  EXPECT_EQ(after_a_theft_of(50us), 0us);
}

}  // namespace
