#include "tests/hook/stateful_clients/openmp_loop.h"
#include "tests/hook/stateful_clients/threads.hpp"

namespace {

TEST(openmp, gives_each_fiber_with_its_own_thread_the_sum_of_a_loop_that_waits) {
  on_own_threads(8, [](int id) {
    auto term = [](int index, const void* factor) { return usleep(500), index * *static_cast<const int*>(factor); };
    EXPECT_EQ(sum_in_parallel(10, term, &id), 45 * id);
  });
}

TEST(openmp, takes_other_fibers_for_part_of_a_loop_that_waits_unless_each_has_its_own_thread) {
  auto loop = [](const pause_function& pause) {
    sum_in_parallel(1, [](int, const void* call) { return (*static_cast<const pause_function*>(call))(), 0; }, &pause);
  };
  EXPECT_TRUE(during_pause(threads::shared, loop, is_in_parallel_loop));
  EXPECT_FALSE(during_pause(threads::own, loop, is_in_parallel_loop));
}

}  // namespace
