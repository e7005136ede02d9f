#include "tests/support/harness.hpp"
#include "tests/support/simulated.hpp"

namespace {

AT_EACH_WORKER_COUNT(shared_mutex);

TEST_P(shared_mutex, lets_readers_in_together_and_a_writer_alone) {
  weft::shared_mutex lock;
  weft::wait_group all_inside(20);
  fan_out(*pool, 20, [&](int) {
    const std::shared_lock reading(lock);
    all_inside.done(), all_inside.wait();
    EXPECT_FALSE(lock.try_lock());
  });
  const std::lock_guard writing(lock);
  EXPECT_FALSE(lock.try_lock_shared() || lock.try_lock());
}

TEST_P(shared_mutex, excludes_under_a_storm_of_fibers_threads_and_timeouts) {
  weft::shared_mutex lock;
  int first = 0, second = 0;
  std::atomic<int> writes = 0;
  auto contend = [&](int stream) {
    dice random(stream);
    auto take = [&](auto guard) {
      random.one_in(2) ? guard.lock() : void(guard.try_lock_for(random.up_to(30us)));
      return guard;
    };
    for (int i = 0; i < scaled(10'000); ++i) {
      if (random.one_in(3)) {
        if (const auto writing = take(std::unique_lock(lock, std::defer_lock))) {
          ++first, ++writes;
          if (random.one_in(20)) this_fiber::yield();
          ++second;
        }
      } else if (const auto reading = take(std::shared_lock(lock, std::defer_lock))) {
        const int seen = first;
        if (random.one_in(20)) this_fiber::yield();
        ASSERT_EQ(seen, second);
      }
    }
  };
  {
    const std::jthread one(contend, -1), two(contend, -2);
    fan_out(*pool, 8, contend);
  }
  EXPECT_EQ(first, writes);
  EXPECT_TRUE(std::unique_lock(lock, std::try_to_lock));
}

template <class Greedy, class Modest>
void expect_no_starvation(weft::runtime& pool, int greedy_fibers) {
  weft::shared_mutex lock;
  weft::task_group greedy(pool);
  for (int i = 0; i < greedy_fibers; ++i)
    greedy.go([&] {
      for (bool go_on = true; go_on;) {
        const Greedy guard(lock);
        go_on = this_fiber::sleep_for(100us).has_value();
      }
    });
  auto ask = [&] {
    for (int i = 0; i < 10; ++i) {
      this_fiber::sleep_for(300us);
      EXPECT_TRUE(Modest(lock, 60s).owns_lock());
    }
  };
  pool.run(ask), ask();
}

using reader = std::shared_lock<weft::shared_mutex>;
using writer = std::unique_lock<weft::shared_mutex>;

TEST_P(shared_mutex, lets_a_writer_past_endless_readers) { expect_no_starvation<reader, writer>(*pool, 8); }
TEST_P(shared_mutex, lets_a_reader_past_endless_writers) { expect_no_starvation<writer, reader>(*pool, 8); }
TEST_P(shared_mutex, lets_a_writer_past_one_that_relocks_at_once) { expect_no_starvation<writer, writer>(*pool, 1); }

TEST_P(shared_mutex, lets_in_the_readers_behind_a_writer_that_gives_up) {
  weft::shared_mutex lock;
  const reader holding(lock);
  auto impatient = spawn_parked(*pool, [&] { return lock.try_lock_for(200ms); });
  pool->run([&] { const reader behind(lock); });
  EXPECT_FALSE(impatient.get());
  EXPECT_TRUE(reader(lock, std::try_to_lock));
}

bool lock_or_give_up(auto& guard, dice& random) {
  return random.one_in(2) ? (guard.lock(), true) : guard.try_lock_for(1ms * random.below(6));
}

// The holders take long enough for the mutex to be reserved, and some of those that it is reserved for give up.
TEST(reserved_shared_mutex, excludes_and_strands_nobody) {
  in_simulations([] {
    weft::shared_mutex lock;
    int readers = 0, writers = 0;
    weft::task_group all;
    for (int stream = 0; stream < 6; ++stream)
      all.go([&, stream] {
        dice random(stream);
        auto use = [&](auto guard, int& inside) {
          if (!lock_or_give_up(guard, random)) return;
          ++inside;
          EXPECT_TRUE(writers == 0 || writers + readers == 1);
          if (random.one_in(2)) this_fiber::sleep_for(1ms * random.below(3));
          --inside;
        };
        for (int i = 0; i < scaled(500); ++i)
          random.one_in(2) ? use(reader(lock, std::defer_lock), readers) : use(writer(lock, std::defer_lock), writers);
      });
    all.wait();
    EXPECT_TRUE(writer(lock, std::try_to_lock));
  });
}

TEST(shared_mutex_misuse, names_an_unlock_of_the_wrong_kind) {
  weft::shared_mutex lock;
  EXPECT_DEATH(lock.unlock_shared(), "shared_mutex that no reader holds");
  const reader reading(lock);
  EXPECT_DEATH(lock.unlock(), "shared_mutex that no writer holds");
}

}  // namespace
