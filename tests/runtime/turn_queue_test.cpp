#include "runtime/src/queues/turn_queue.hpp"

#include "tests/support/harness.hpp"

namespace {

TEST(turn_queue, gives_up_stolen_jobs_ahead_of_those_that_were_rescued_from_their_victim) {
  std::vector jobs(2000, weft::detail::runnable(false));
  weft::detail::turn_queue victim(true), thief(true);
  weft::detail::locked_queue shared;
  for (auto& each : jobs) victim.push(each);
  EXPECT_GT(thief.steal_from(victim), 0);
  EXPECT_TRUE(victim.move_all_to(shared) && thief.move_all_to(shared));
  weft::detail::runnable_list rescued = shared.take(SIZE_MAX);
  for (auto& each : jobs) ASSERT_EQ(rescued.pop(), &each);
}

}  // namespace
