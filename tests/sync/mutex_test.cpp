#include "tests/support/harness.hpp"

namespace {

AT_EACH_WORKER_COUNT(mutex);

TEST_P(mutex, excludes_fibers_and_threads_even_across_a_wait) {
  weft::mutex lock;
  int count = 0;
  const int rounds = scaled(20'000);
  auto contend = [&](int stream) {
    dice random(stream);
    for (int i = 0; i < rounds; ++i) {
      std::unique_lock guard(lock, std::defer_lock);
      if (!random.one_in(4) || !guard.try_lock_for(random.up_to(20us))) guard.lock();
      const int seen = count;
      if (random.one_in(200)) this_fiber::yield();
      count = seen + 1;
    }
  };
  {
    const std::jthread first(contend, -1), second(contend, -2);
    fan_out(*pool, 14, contend);
  }
  EXPECT_EQ(count, 16 * rounds);
}

TEST_P(mutex, gives_up_a_timed_lock_no_earlier_than_asked) {
  on_fiber_and_thread([] {
    weft::mutex lock;
    ASSERT_TRUE(lock.try_lock_for(-1s));
    const auto start = weft::clock::now();
    EXPECT_FALSE(lock.try_lock() || lock.try_lock_for(2ms) || lock.try_lock_until(start + 4ms));
    EXPECT_GE(weft::clock::now() - start, 4ms);
    lock.unlock();
  });
}

TEST_P(mutex, is_not_interrupted) {
  weft::mutex lock;
  std::unique_lock held(lock);
  auto waiter = spawn_parked(*pool, [&] {
    const weft::deadline limit(0s);
    const std::lock_guard guard(lock);
  });
  waiter.cancel();
  this_fiber::sleep_for(5ms);
  EXPECT_FALSE(waiter.done());
  held.unlock();
  waiter.get();
}

TEST_P(mutex, is_not_kept_from_others_by_a_holder_that_relocks_at_once) {
  weft::mutex lock;
  std::atomic<bool> stop = false;
  auto greedy = spawn_parked(*pool, [&] {
    while (!stop) {
      const std::lock_guard guard(lock);
      this_fiber::sleep_for(100us);
    }
  });
  on_fiber_and_thread([&] {
    for (int i = 0; i < 10; ++i) {
      this_fiber::sleep_for(200us);
      const std::unique_lock guard(lock, 60s);
      EXPECT_TRUE(guard.owns_lock());
    }
  });
  stop = true;
}

TEST(mutex_misuse, names_the_unlock_of_a_free_mutex) {
  EXPECT_DEATH(weft::mutex().unlock(), "unlock of a mutex that isn't locked");
}

}  // namespace
