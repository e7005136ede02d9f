// A tree of spawns runs depth first, and yet gets no more of a worker than any other fiber.
#include "tests/cores/on_cores.hpp"

namespace {

struct trees : on_cores {
  static constexpr int levels = 16, few = (1 << levels) / 20;

  void fork(int depth, bool child_first) {
    if (depth == 0) return;
    raise_to(most_alive, ++alive);
    auto half = [=, this] { fork(depth - 1, child_first); };
    auto left = weft::spawn({.child_first = child_first}, half),
         right = weft::spawn({.child_first = child_first}, half);
    left.get(), right.get();
    --alive;
  }

  int alive = 0, most_alive = 0;
};
ON_SIMULATED_CORES(trees);

TEST_P(trees, keep_few_of_their_nodes_alive) {
  for (const bool child_first : {false, true}) {
    const int most = simulate([&] { return fork(levels, child_first), most_alive; });
    EXPECT_LT(most, few) << child_first;
  }
}

TEST_P(trees, stay_small_beside_other_fibers_and_let_them_run) {
  for (const bool child_first : {false, true}) {
    const auto [most, longest_wait, took] = simulate([&] {
      const auto start = weft::clock::now();
      bool is_done = false;
      long longest = 0;
      fan_out(4 + 2 * workers, [&](int role) {
        if (role == 0) fork(levels, child_first), is_done = true;
        while (!is_done) {
          work(5us);
          const auto before = weft::clock::now();
          this_fiber::yield();
          raise_to(longest, microseconds_since(before));
        }
      });
      return std::array<long, 3>{most_alive, longest, microseconds_since(start)};
    });
    EXPECT_LT(most, few) << child_first;
    EXPECT_LT(longest_wait, took / 4) << child_first;
  }
}

// The newest child would keep the rest of its tree waiting for ever.
TEST_P(trees, get_to_an_old_branch_although_a_new_one_never_ends) {
  EXPECT_TRUE(simulate([&] {
    static bool old_branch_ran = false;
    static const auto give_up = weft::clock::now() + 100ms;
    static weft::wait_group all;
    static const std::function<void()> endless = [] {
      if (!old_branch_ran && weft::clock::now() < give_up) work(1us), all.go(endless);
    };
    keep_busy(2 * (workers - 1));
    this_fiber::sleep_for(2ms).value();
    all.go(endless);
    all.go([] { old_branch_ran = weft::clock::now() < give_up; });
    all.go(endless);
    all.wait();
    return old_branch_ran;
  }));
}

}  // namespace
