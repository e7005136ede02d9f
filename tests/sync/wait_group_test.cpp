#include "tests/support/harness.hpp"

namespace {

AT_EACH_WORKER_COUNT(wait_group);

TEST_P(wait_group, waits_for_every_member_and_can_be_used_again) {
  on_fiber_and_thread([&] {
    weft::wait_group group;
    group.wait();
    for (int round = 1; round <= 20; ++round) {
      std::vector<int> written(50);
      group.add(50);
      for (int& slot : written) pool->go([&, round] { this_fiber::yield(), slot = round, group.done(); });
      group.wait();
      ASSERT_THAT(written, testing::Each(round));
    }
  });
}

TEST_P(wait_group, releases_every_waiter_and_is_not_interrupted) {
  weft::wait_group group(1);
  auto fiber = spawn_parked(*pool, [&] { group.wait(); });
  const std::jthread thread = thread_parked([&] { group.wait(); });
  fiber.cancel();
  this_fiber::sleep_for(5ms);
  EXPECT_FALSE(fiber.done());
  group.done();
  fiber.get();
}

TEST_P(wait_group, does_not_count_a_fiber_that_could_not_be_started) {
  pool->run([] {
    weft::wait_group group;
    EXPECT_THROW(group.go({.stack_size = 1}, [] {}), std::invalid_argument);
    group.wait();
  });
}

TEST(wait_group_misuse, names_a_negative_count) { EXPECT_DEATH(weft::wait_group().done(), "counter went negative"); }

}  // namespace
