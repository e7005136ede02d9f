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

TEST(turn_queue, keeps_the_order_of_jobs_through_rescues_of_their_maker_and_of_their_taker) {
  std::vector jobs(20'000, weft::detail::runnable(false));
  weft::detail::turn_queue maker(true), taker(true);
  weft::detail::locked_queue shared;
  for (std::size_t place = 0; place < jobs.size(); ++place) {
    maker.push(jobs[place]);
    if (place % 1500 == 0) maker.move_all_to(shared);
  }
  EXPECT_TRUE(maker.move_all_to(shared));
  for (std::size_t place = 0; place < jobs.size(); ++place) {
    if (place % 100 == 0) taker.move_all_to(shared);
    taker.push_from_shared(shared.take(32));
    ASSERT_EQ(taker.pop(), &jobs[place]);
  }
}

}  // namespace
