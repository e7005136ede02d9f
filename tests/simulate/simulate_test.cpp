#include <set>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

using testing::ThrowsMessage;

std::string logged;

struct simulate : testing::Test {
  simulate() {
    logged.clear();
    weft::set_log_handler([](std::string_view text) { logged += text; });
  }
  ~simulate() override {
    weft::set_log_handler(nullptr);
    unsetenv("WEFT_SEED");
  }
};

/// What happens, and when, in a mix of everything that makes a choice. `ballast` moves the channels about in memory.
std::string story(int ballast) {
  std::vector<weft::channel<int>> lines(3);
  if (ballast % 2) std::ranges::reverse(lines);
  const weft::clock::time_point start = weft::clock::now();
  std::string told;
  auto tell = [&](const std::string& what) {
    told += what + "@" + std::to_string((weft::clock::now() - start).count()) + " ";
  };
  weft::mutex lock;
  weft::task_group all;
  for (int self = 0; self < 4; ++self)
    all.go([&, self] {
      for (int round = 0; round < 8; ++round) {
        const auto chosen = weft::select(on_recv(lines[0]), on_recv(lines[0]), on_send(lines[self % 3], self),
                                         on_recv(lines[1]), on_recv(lines[2]), weft::on_timeout(1s * round));
        const std::lock_guard guard(lock);
        tell(std::to_string(self) + ":" + std::to_string(*chosen));
      }
    });
  all.wait();
  return told;
}

TEST_F(simulate, the_seed_alone_decides_the_order) {
  std::set<std::string> different;
  for (int seed = 0; seed < 50; ++seed) {
    const std::string first = weft::simulate(seed, [] { return story(0); });
    EXPECT_EQ(weft::simulate(seed, [] { return story(1); }), first) << seed;
    different.insert(first);
  }
  EXPECT_EQ(different.size(), 50);
}

TEST_F(simulate, it_reaches_every_order_of_calls_that_need_not_wait) {
  std::set<std::string> orders;
  weft::explore(300, [&] {
    const weft::channel<char> roomy(4);
    weft::wait_group both;
    for (const char letter : {'a', 'b'}) both.go([&, letter] { roomy.send(letter), roomy.send(letter); });
    both.wait();
    orders.insert({*roomy.recv(), *roomy.recv(), *roomy.recv(), *roomy.recv()});
  });
  EXPECT_THAT(orders, ElementsAre("aabb", "abab", "abba", "baab", "baba", "bbaa"));
}

// In real time this would outlast the test's limit.
TEST_F(simulate, time_jumps_to_each_timer_and_stands_still_otherwise) {
  weft::simulate(1, [] {
    const weft::clock::time_point start = weft::clock::now();
    weft::task<int> ticks = weft::spawn([] {
      const weft::deadline limit(1h + 500ms);
      int count = 0;
      for (weft::ticker every(1s); every.wait();) ++count;
      return count;
    });
    for (int turn = 0; turn < 1000; ++turn) this_fiber::yield();
    EXPECT_EQ(weft::clock::now(), start);
    EXPECT_EQ(ticks.get(), 3600);
    EXPECT_EQ(weft::clock::now() - start, 1h + 500ms);
  });
}

TEST_F(simulate, time_does_not_jump_past_a_blocking_call_or_a_descriptor) {
  weft::simulate(1, [] {
    const weft::deadline limit(1h);
    const weft::clock::time_point start = weft::clock::now();
    connection link;
    const weft::task<> writer = weft::spawn([&] {
      weft::blocking([] { std::this_thread::sleep_for(20ms); });
      link.far.write_all("late").value();
    });
    EXPECT_EQ(read_text(link.near), "late");
    EXPECT_EQ(weft::clock::now(), start);
  });
}

TEST_F(simulate, a_deadline_still_ends_a_read_that_nobody_answers) {
  weft::simulate(1, [] {
    connection link;
    const weft::deadline limit(20ms);
    EXPECT_EQ(read_text(link.near), "[Connection timed out]");
  });
}

TEST_F(simulate, it_returns_a_value_or_rethrows_and_cancels_what_is_left) {
  std::error_code left_with;
  auto value = weft::simulate(1, [&] {
    weft::go([&] { left_with = weft::channel<int>().recv().error(); });
    return std::make_unique<int>(7);
  });
  EXPECT_EQ(*value, 7);
  EXPECT_EQ(left_with, canceled);
  EXPECT_THROW(weft::simulate(1, [] { throw std::range_error("own"); }), std::range_error);
  EXPECT_EQ(weft::runtime().run([] { return weft::simulate(1, [] { return weft::simulate(2, [] { return 3; }); }); }),
            3);
}

[[gnu::noinline]] void lock_both(weft::mutex& first, weft::mutex& second) {
  const std::lock_guard one(first), other(second);
}

void lock_in_opposite_orders() {
  weft::mutex left, right;
  weft::task_group both;
  both.go({.name = "leftward"}, [&] { lock_both(right, left); });
  both.go({.name = "rightward"}, [&] { lock_both(left, right); });
  both.wait();
}

TEST_F(simulate, a_deadlock_is_an_exception_with_the_dump_and_keeps_no_descriptor) {
  const std::size_t descriptors = open_descriptors();
  EXPECT_THAT(
      [] { weft::explore(100, lock_in_opposite_orders); },
      ThrowsMessage<weft::deadlock_error>(AllOf(HasSubstr("deadlock with seed"), HasSubstr("a cycle of 2 mutexes"),
                                                HasSubstr("\"leftward\""), HasSubstr("lock_both"))));
  EXPECT_THROW(weft::simulate(1, [] { weft::go([] { weft::wait_group(1).wait(); }); }), weft::deadlock_error);
  EXPECT_THROW(weft::simulate(1, [] { this_fiber::sleep_for(std::chrono::hours::max()); }), weft::deadlock_error);
  EXPECT_EQ(open_descriptors(), descriptors);
}

TEST_F(simulate, explore_stops_at_the_first_seed_that_fails_and_the_variable_replays_it) {
  int runs = 0;
  EXPECT_THROW(weft::explore(10, [&] { return ++runs < 4; }), std::runtime_error);
  EXPECT_EQ(logged, "the simulation failed with seed 4. WEFT_SEED=4 replays it.");

  setenv("WEFT_SEED", " 18446744073709551615\n", 1);
  std::vector<std::string> stories{weft::simulate([] { return story(0); })};
  weft::explore(10, [&] { stories.push_back(story(0)); });
  const std::string expected = weft::simulate(UINT64_MAX, [] { return story(0); });
  EXPECT_THAT(stories, ElementsAre(expected, expected));

  for (const char* bad : {"-1", "4x", "18446744073709551616"}) {
    setenv("WEFT_SEED", bad, 1);
    EXPECT_THAT([] { weft::explore(1, [] {}); }, ThrowsMessage<std::invalid_argument>(HasSubstr("WEFT_SEED=")));
  }
}

// weft's own primitives, under every order that the seeds give.

constexpr int seeds = plain_build ? 500 : 50;

TEST_F(simulate, each_value_is_received_once_or_stays_with_its_sender) {
  weft::explore(seeds, [] {
    const weft::channel<int> direct, buffered(1);
    std::multiset<int> sent, received;
    auto keep = [&](weft::result<int> value) {
      if (value) received.insert(*value);
    };
    weft::task_group all;
    for (int self = 0; self < 3; ++self) {
      all.go([&, self] {
        for (int value = self * 10; value < self * 10 + 4; ++value) {
          const weft::deadline limit(1ms * value);
          if ((value % 2 ? direct : buffered).send(value)) sent.insert(value);
        }
      });
      all.go([&] {
        for (int round = 0; round < 3; ++round)
          weft::select(on_recv(direct, keep), on_recv(buffered, keep), weft::on_timeout(10ms));
      });
    }
    all.go([&] { this_fiber::yield(), this_fiber::yield(), buffered.close(); });
    all.go([&] { this_fiber::sleep_for(10ms), all.cancel(); });
    all.wait();
    keep(buffered.try_recv());
    return sent == received;
  });
}

TEST_F(simulate, locks_exclude_and_those_who_give_up_strand_nobody) {
  weft::explore(seeds, [] {
    weft::shared_mutex table;
    weft::semaphore slots(2);
    int writers = 0, readers = 0, admitted = 0;
    bool is_sound = true;
    auto hold = [&](int& count) {
      ++count;
      this_fiber::sleep_for(1ms);
      is_sound = is_sound && writers <= 1 && writers * readers == 0 && admitted <= 2;
      --count;
    };
    weft::task_group all;
    for (int self = 0; self < 3; ++self) {
      all.go([&, self] {
        if (const std::unique_lock guard(table, 1ms * self); guard) hold(writers);
        const std::lock_guard guard(table);
        hold(writers);
      });
      all.go([&] {
        const std::shared_lock guard(table);
        hold(readers);
      });
      all.go([&, self] {
        const weft::deadline limit(1ms * self + 1ms);
        while (const auto permit = slots.acquire()) hold(admitted);
      });
    }
    all.wait();
    return is_sound && slots.available() == 2 && table.try_lock();
  });
}

TEST_F(simulate, a_cancel_reaches_every_descendant_wherever_it_lands) {
  weft::explore(seeds, [] {
    int ended = 0;
    weft::event never;
    weft::task<> parent = weft::spawn([&] {
      weft::task_group children;
      for (int child = 0; child < 3; ++child)
        children.go([&] { weft::run([&] { ended += never.wait().error() == canceled; }); });
      children.wait();
    });
    for (int turn = 0; turn < 3; ++turn) this_fiber::yield();
    parent.cancel();
    parent.get();
    return ended == 3;
  });
}

}  // namespace
