// A tree of spawns runs depth first, and yet gets no more of a worker than any other fiber.
#include "tests/support/harness.hpp"

namespace {

struct tree : on_any_workers {
  /// Returns the number of leaves.
  int fork(int depth, bool child_first) {
    if (depth == 0) return 1;
    const int now_alive = ++alive;
    for (int seen = most_alive; seen < now_alive && !most_alive.compare_exchange_weak(seen, now_alive);) continue;
    auto half = [=, this] { return fork(depth - 1, child_first); };
    auto left = weft::spawn({.child_first = child_first}, half),
         right = weft::spawn({.child_first = child_first}, half);
    const int leaves = left.get() + right.get();
    --alive;
    return leaves;
  }

  static constexpr int levels = plain_build ? 18 : 12;
  std::atomic<int> alive = 0, most_alive = 0;
};
INSTANTIATE_TEST_SUITE_P(, tree, testing::Values(1, 2, 8), testing::PrintToStringParamName());

TEST_P(tree, keeps_few_of_its_nodes_alive) {
  EXPECT_EQ(pool->run([&] { return fork(levels, false); }), 1 << levels);
  EXPECT_USAGE_LT(most_alive.load(), (1 << levels) / 20);
}

TEST_P(tree, keeps_under_a_thousand_alive_if_children_run_first) {
  EXPECT_EQ(pool->run([&] { return fork(levels, true); }), 1 << levels);
  EXPECT_USAGE_LT(most_alive.load(), 1000);
}

TEST_P(tree, stays_small_beside_other_fibers_and_lets_them_run) {
  for (const bool child_first : {false, true}) {
    std::atomic<bool> is_done = false;
    std::atomic<int> turns_beside_it = 0;
    most_alive = 0;
    fan_out(*pool, 20, [&](int role) {
      if (role == 0) is_done = fork(levels, child_first) > 0;
      for (; !is_done; this_fiber::yield()) turns_beside_it += alive > 0;
    });
    EXPECT_USAGE_LT(most_alive.load(), child_first ? 1000 : (1 << levels) / 20);
    EXPECT_GT(turns_beside_it, 19);
  }
}

// The newest child would keep the rest of its tree waiting for ever. A failure is a hang.
TEST_P(tree, gets_to_an_old_branch_although_a_new_one_never_ends) {
  std::atomic<bool> old_branch_ran = false;
  pool->run([&] {
    weft::wait_group all;
    const std::function<void()> endless = [&] {
      if (!old_branch_ran) all.go(endless);
    };
    all.go(endless);
    all.go([&] { old_branch_ran = true; });
    all.wait();
  });
  EXPECT_TRUE(old_branch_ran);
}

}  // namespace
