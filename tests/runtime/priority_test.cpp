#include "runtime/src/queues/time_shares.hpp"
#include "tests/support/harness.hpp"

namespace {

using weft::priority;
using weft::detail::time_shares;

/// The time that each priority has of 21 s, if its turns take `lengths`. One of no length is never ready.
std::array<double, 3> seconds_of(std::array<weft::clock::duration, 3> lengths, time_shares&& shares = {}) {
  const std::array ready{lengths[0] != 0s, lengths[1] != 0s, lengths[2] != 0s};
  std::array<double, 3> had{};
  std::size_t ran = 1;
  for (weft::clock::time_point now; now.time_since_epoch() < 21s; now += lengths[ran]) {
    ran = shares.next(ran, ready, now);
    had[ran] += lengths[ran] / 1.0s;
  }
  return had;
}

auto about(double seconds) { return testing::DoubleNear(seconds, 0.05); }

TEST(shares_of_time, are_sixteen_to_four_to_one_however_long_the_turns) {
  EXPECT_THAT(seconds_of({100us, 100us, 100us}), ElementsAre(about(16), about(4), about(1)));
  EXPECT_THAT(seconds_of({50us, 1ms, 20ms}), ElementsAre(about(16), about(4), about(1)));
}

TEST(shares_of_time, go_to_those_who_want_them) {
  EXPECT_THAT(seconds_of({0s, 1ms, 1ms}), ElementsAre(0, about(16.8), about(4.2)));
  EXPECT_THAT(seconds_of({0s, 0s, 1ms}), ElementsAre(0, 0, about(21)));
}

TEST(shares_of_time, are_not_saved_up) {
  time_shares shares;
  weft::clock::time_point now;
  for (int turn = 0; turn < 1000; ++turn) shares.next(0, {true, false, false}, now += 1ms);
  int background_turns = 0;
  for (std::size_t turn = 0, ran = 0; turn < 17; ++turn)
    background_turns += (ran = shares.next(ran, {true, false, true}, now += 1ms)) == 2;
  EXPECT_EQ(background_turns, 1);
}

/// Since the calling thread last asked. Not inlined, because a fiber may be on another thread the next time.
[[gnu::noinline]] std::chrono::nanoseconds length_of_turn() {
  thread_local weft::clock::time_point last = weft::clock::now();
  const weft::clock::time_point now = weft::clock::now();
  return now - std::exchange(last, now);
}

struct priorities : on_any_workers {
  /// Loops of each `level` share the workers until those of the first have had 2,000 turns of 10 µs. Returns the
  /// others' time in such turns: it is time that is shared, also what the kernel takes away in the middle of a turn.
  /// The first have taken over every worker by the time that the others start, and those all start on one.
  int turns_beside(priority first, priority others) {
    std::atomic<int> of_first = 0, of_others = 0, warm_up = 0, arrived = 0;
    const int loops = 16 * static_cast<int>(workers);
    pool->run([&] {
      weft::wait_group all;
      auto loop = [&](priority level, std::atomic<int>& turns) {
        for (++arrived; of_first < 2000; this_fiber::yield()) {
          spin_for(10us);
          const int lengths = std::max(static_cast<int>(length_of_turn() / 10us), 1);
          arrived == 2 * loops&& warm_up > 2000 ? turns += level == first ? 1 : lengths : ++warm_up;
          EXPECT_EQ(this_fiber::get_priority(), level);
        }
      };
      for (int i = 0; i < loops; ++i) all.go({.priority = first}, loop, first, std::ref(of_first));
      while (arrived < loops) this_fiber::sleep_for(1ms);
      for (int i = 0; i < loops; ++i) all.go({.priority = others}, loop, others, std::ref(of_others));
      all.wait();
    });
    return of_others;
  }
};
INSTANTIATE_TEST_SUITE_P(, priorities, testing::Values(1, 2), testing::PrintToStringParamName());

TEST_P(priorities, give_the_higher_more_turns_on_every_worker_and_starve_nobody) {
  EXPECT_GT(turns_beside(priority::background, priority::high), 3 * 2000);
  EXPECT_GT(turns_beside(priority::normal, priority::high), 2000);
  EXPECT_GT(turns_beside(priority::background, priority::normal), 2000);
}

// Now and then the reader has had more than its share, because the kernel has held its thread up.
TEST(background_work, gives_way_to_a_socket_after_a_short_slice) {
  constexpr int rounds = 400;
  int served = 0, served_at_once = 0;
  weft::runtime({.workers = 1}).run([&] {
    auto ends = weft::unix_stream::pair().value();
    const auto reader = weft::spawn({.child_first = true}, [&] {
      for (std::array<char, 8> bytes; ends.second.read(bytes);) ++served;
    });
    this_fiber::set_priority(priority::background);
    for (int round = 1; round <= rounds; ++round) {
      ends.first.write_all("!").value();
      spin_for(25us);
      this_fiber::checkpoint().value();
      served_at_once += served == round;
      while (served != round) this_fiber::checkpoint().value();
    }
  });
  EXPECT_GT(served_at_once, rounds / 2);
}

TEST_P(priorities, pass_to_tasks_and_groups_but_not_to_detached_fibers) {
  EXPECT_EQ(pool->run(this_fiber::get_priority), priority::normal);
  pool->spawn({.priority = priority::background},
              [] {
                EXPECT_EQ(weft::spawn(this_fiber::get_priority).get(), priority::background);
                EXPECT_EQ(weft::spawn({.priority = priority::high}, this_fiber::get_priority).get(), priority::high);
                this_fiber::set_priority(priority::high);
                EXPECT_EQ(weft::spawn({.child_first = true}, this_fiber::get_priority).get(), priority::high);
                const weft::channel<priority> seen(1);
                auto report = [&] { seen.send(this_fiber::get_priority()); };
                weft::task_group children;
                children.go(report);
                EXPECT_EQ(seen.recv().value(), priority::high);
                weft::wait_group detached;
                detached.go(report);
                EXPECT_EQ(seen.recv().value(), priority::normal);
                detached.wait();
              })
      .get();
  // The next job may get the same stack.
  EXPECT_EQ(pool->run(this_fiber::get_priority), priority::normal);
}

using one_worker_with_priorities = on_workers<1>;

TEST_F(one_worker_with_priorities, runs_an_urgent_fiber_before_a_long_queue) {
  pool->run([] {
    int ran = 0, ahead_of_job = -1, ahead_of_woken = -1;
    weft::event go_on;
    weft::wait_group all;
    all.go({.child_first = true, .priority = priority::high}, [&] { go_on.wait().value(), ahead_of_woken = ran; });
    for (int i = 0; i < 10'000; ++i) all.go([&] { ++ran, spin_for(10us); });
    all.go({.priority = priority::high}, [&] { ahead_of_job = ran; });
    go_on.set();
    all.wait();
    // If the kernel takes the CPU from the first of the two, their priority pays for that with at most 50 ms.
    EXPECT_THAT((std::array{ahead_of_job, ahead_of_woken}), testing::Each(AllOf(testing::Ge(0), testing::Lt(2500))));
  });
}

}  // namespace
