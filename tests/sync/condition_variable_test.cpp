#include "tests/support/harness.hpp"

namespace {

AT_EACH_WORKER_COUNT(condition_variable);

TEST_P(condition_variable, loses_no_notification_between_fibers_and_threads) {
  weft::mutex lock;
  weft::condition_variable changed;
  int turn = 0;
  auto play = [&](int self) {
    for (int i = 0; i < scaled(3000); ++i) {
      std::unique_lock guard(lock);
      changed.wait(guard, [&] { return turn % 4 == self; });
      ++turn;
      if (i % 2) guard.unlock();
      changed.notify_all();
    }
  };
  {
    const std::jthread thread(play, 3);
    fan_out(*pool, 3, play);
  }
  EXPECT_EQ(turn, 4 * scaled(3000));
}

TEST_P(condition_variable, notifies_one_waiter_at_a_time_oldest_first) {
  weft::shared_mutex lock;
  weft::condition_variable changed;
  std::vector<weft::task<>> waiters(3);
  for (auto& waiter : waiters)
    waiter = spawn_parked(*pool, [&] {
      std::shared_lock guard(lock);
      changed.wait(guard);
    });
  for (std::size_t next = 0; next < waiters.size(); ++next) {
    waiters.back().cancel();
    await_full_idle(*pool);
    EXPECT_FALSE(waiters[next].done());
    changed.notify_one();
    waiters[next].get();
  }
}

TEST_P(condition_variable, times_out_with_the_lock_held_again) {
  on_fiber_and_thread([] {
    weft::mutex lock;
    weft::condition_variable changed;
    std::unique_lock guard(lock);
    const auto start = weft::clock::now();
    EXPECT_EQ(changed.wait_for(guard, 2ms), std::cv_status::timeout);
    EXPECT_FALSE(changed.wait_until(guard, std::chrono::system_clock::now() + 2ms, [] { return false; }));
    EXPECT_GE(weft::clock::now() - start, 3ms);
    EXPECT_FALSE(lock.try_lock());
  });
}

TEST_P(condition_variable, may_be_destroyed_once_all_are_notified) {
  weft::mutex lock;
  auto changed = std::make_unique<weft::condition_variable>();
  std::vector<weft::task<>> waiters(10);
  for (auto& waiter : waiters)
    waiter = spawn_parked(*pool, [&lock, awaited = changed.get()] {
      std::unique_lock guard(lock);
      EXPECT_EQ(awaited->wait_for(guard, 1h), std::cv_status::no_timeout);
    });
  changed->notify_all();
  changed.reset();
}

TEST(condition_variable_misuse, names_a_lock_that_is_not_held) {
  std::unique_lock<weft::mutex> none;
  EXPECT_DEATH(weft::condition_variable().wait(none), "a lock that isn't held");
}

}  // namespace
