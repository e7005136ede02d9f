#include "tests/support/harness.hpp"

namespace {

AT_EACH_WORKER_COUNT(shield);

TEST_P(shield, holds_off_a_cancel_until_it_is_destroyed) {
  const weft::channel<int> line;
  auto careful = spawn_parked(*pool, [&] {
    {
      const weft::shield cleanup;
      EXPECT_TRUE(line.recv() && this_fiber::sleep_for(1ms));
    }
    return this_fiber::checkpoint().error();
  });
  careful.cancel();
  line.send(1);
  EXPECT_EQ(careful.get(), canceled);
}

TEST_P(shield, hides_outer_deadlines_but_not_inner_ones) {
  on_fiber_and_thread([] {
    const weft::deadline outer(0s);
    const weft::shield cleanup;
    EXPECT_EQ(this_fiber::time_left(), std::nullopt);
    EXPECT_TRUE(this_fiber::sleep_for(1ms));
    const weft::deadline inner(1ms);
    EXPECT_EQ(this_fiber::sleep_for(1h).error(), timed_out);
  });
}

TEST_P(shield, is_not_inherited) {
  const weft::deadline outer(0s);
  const weft::shield cleanup;
  auto child = spawn_parked(*pool, [] { return this_fiber::sleep_for(1h).error(); });
  child.cancel();
  EXPECT_EQ(child.get(), canceled);
}

}  // namespace
