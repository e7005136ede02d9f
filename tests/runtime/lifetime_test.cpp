#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

AT_EACH_WORKER_COUNT(runtime);

TEST_P(runtime, cancels_and_awaits_its_fibers_and_those_that_they_start_meanwhile) {
  std::atomic<int> cancelled = 0;
  auto sleep = [&] { cancelled += this_fiber::sleep_for(1h).error() == canceled; };
  for (int i = 0; i < 100; ++i)
    pool->go([&] {
      sleep();
      weft::go(sleep);
    });
  pool.reset();
  EXPECT_EQ(cancelled, 200);
}

TEST_P(runtime, leaves_no_thread_descriptor_or_mapping_behind) {
  auto one_life = [&] {
    weft::runtime brief({.workers = workers});
    fan_out(brief, 16, [](int) {
      connection link;
      auto reader = weft::spawn([&] { return read_text(link.near); });
      this_fiber::sleep_for(100us);
      link.far.write_all("x").value();
      EXPECT_EQ(reader.get(), "x");
    });
  };
  const std::size_t threads = running_threads(), descriptors = open_descriptors();
  // Until glibc has made all the arenas and thread stacks that it keeps.
  for (int i = 0; i < 10; ++i) one_life();
  const long page_tables = status_bytes("VmPTE");
  for (int i = 0; i < scaled(100); ++i) one_life();
  EXPECT_EQ(open_descriptors(), descriptors);
  EXPECT_USAGE_LT(status_bytes("VmPTE") - page_tables, 256 << 10);
  // A joined thread stays in /proc for a moment.
  spin_until([&] { return running_threads() <= threads; });
}

TEST_P(runtime, may_be_destroyed_while_the_thread_that_woke_its_last_fiber_is_still_at_it) {
  for (int round = 0; round < scaled(300); ++round) {
    const weft::channel<int> gate;
    std::jthread waker;
    weft::runtime brief({.workers = workers});
    auto last = spawn_parked(brief, [&] { return gate.recv().value(); });
    waker = std::jthread([&] { gate.send(round); });
    EXPECT_EQ(last.get(), round);
  }
}

TEST_P(runtime, shares_channels_and_locks_with_another) {
  weft::runtime other({.workers = 2});
  const weft::channel<int> line;
  weft::mutex lock;
  int sum = 0;
  auto sender = other.spawn([&] {
    for (int i = 0; i < 1000; ++i) {
      line.send(1);
      const std::lock_guard guard(lock);
      sum += &weft::current_runtime() == &other;
    }
    line.close();
  });
  pool->run([&] {
    for (const int one : line) {
      const std::lock_guard guard(lock);
      sum += &weft::current_runtime() == &*pool ? one : 0;
    }
  });
  sender.get();
  EXPECT_EQ(sum, 2000);
}

TEST(runtime_end, names_the_fibers_that_hold_it_up) {
  stderr_capture log;
  weft::wait_group release(1);
  const std::jthread ending([&] {
    weft::runtime pool({.workers = 1});
    pool.go({.name = "stubborn"}, [&] { release.wait(); });
  });
  EXPECT_THAT(log.await("wait group"), AllOf(HasSubstr("still waits for 1 "), HasSubstr("\"stubborn\", waiting in")));
  release.done();
}

TEST(runtime_end, by_one_of_its_own_fibers_is_misuse) {
  auto destroy_from_inside = [] {
    auto* pool = new weft::runtime({.workers = 1});
    pool->run([pool] { delete pool; });
  };
  EXPECT_DEATH(destroy_from_inside(), "destroyed by one of its own fibers");
}

TEST(runtime_start, says_when_it_lacks_descriptors_and_leaks_none) {
  const std::size_t before = open_descriptors();
  std::string complaint;
  try {
    const scoped_limit few(RLIMIT_NOFILE, 20);
    const weft::runtime pool({.workers = 64});
  } catch (const std::system_error& error) {
    complaint = error.what();
  }
  EXPECT_THAT(complaint, HasSubstr("two descriptors"));
  EXPECT_EQ(open_descriptors(), before);
}

}  // namespace
