// Spawns from plain threads, which go through concurrentqueue.
#include "tests/support/harness.hpp"

namespace {

using spawns_from_threads = on_workers<1>;

TEST_F(spawns_from_threads, start_once_each_and_in_the_order_of_their_thread) {
  constexpr int threads = 30;  // more than there are producers
  const int each = scaled(10'000);
  std::vector<int> next(threads);
  weft::wait_group all(threads * each);
  {
    std::vector<std::jthread> spawners(threads);
    for (int self = 0; self < threads; ++self)
      spawners[self] = std::jthread([&, self] {
        for (int place = 0; place < each; ++place)
          pool->go([&, self, place] {
            EXPECT_EQ(next[self]++, place);
            all.done();
          });
      });
  }
  all.wait();
  EXPECT_THAT(next, testing::Each(each));
}

TEST_F(spawns_from_threads, do_not_wait_for_the_backlog_of_every_other_thread) {
  constexpr int backlog = 2000, latecomers = 10;
  int started = 0, earliest = backlog;
  held_workers until_all_are_queued(*pool);
  weft::task_group all(*pool);
  for (int count = 0; count < backlog; ++count) all.go([&] { ++started; });
  {
    // A thread may share its producer with this one, so there are several, and all are alive at once.
    weft::wait_group have_spawned(latecomers);
    std::vector<std::jthread> spawners(latecomers);
    for (std::jthread& spawner : spawners)
      spawner = std::jthread([&] {
        all.go([&] { earliest = std::min(earliest, started); });
        have_spawned.done();
        have_spawned.wait();
      });
  }
  until_all_are_queued.release();
  all.wait();
  EXPECT_LT(earliest, backlog / 2);
}

TEST_F(spawns_from_threads, leak_nothing_for_threads_that_come_and_go) {
  // Each has a stack of another size, so that no thread gets the addresses of an earlier one.
  std::size_t stack_size = 1 << 20;
  auto come_and_go = [&](int count) {
    for (; count > 0; --count) {
      pthread_attr_t attributes;
      pthread_attr_init(&attributes);
      pthread_attr_setstacksize(&attributes, stack_size += 4096);
      pthread_t thread{};
      auto spawn = [](void* runtime) -> void* { return static_cast<weft::runtime*>(runtime)->run([] {}), nullptr; };
      ASSERT_EQ(pthread_create(&thread, &attributes, spawn, &*pool), 0);
      pthread_join(thread, nullptr);
      pthread_attr_destroy(&attributes);
    }
  };
  come_and_go(scaled(500));
  const long before = heap_in_use();
  come_and_go(scaled(2000));
  EXPECT_USAGE_LT(heap_in_use(), before + 100'000);
}

}  // namespace
