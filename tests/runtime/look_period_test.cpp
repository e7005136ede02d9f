#include "runtime/src/scheduler/look_period.hpp"

#include "tests/support/harness.hpp"

namespace {

struct watchers_look : testing::Test {
  /// Looks twenty times at workers that are always found asleep, and returns the last period.
  weft::clock::duration beside_turns_every(weft::clock::duration gap) {
    for (int look = 0; look < 20; ++look) last = period.next(false, last / gap);
    return last;
  }

  weft::detail::look_period period;
  weft::clock::duration last = 1ms;
};

TEST_F(watchers_look, is_rare_beside_a_trickle_and_frequent_beside_a_steady_load_of_short_turns) {
  EXPECT_EQ(beside_turns_every(1ms), 8ms);
  EXPECT_EQ(beside_turns_every(100us), 1ms);
  EXPECT_EQ(beside_turns_every(5ms), 8ms);
}

TEST_F(watchers_look, is_frequent_as_soon_as_a_worker_is_found_awake) {
  beside_turns_every(5ms);
  EXPECT_EQ(period.next(true, 0), 1ms);
}

}  // namespace
