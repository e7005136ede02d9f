// The order of turns that docs/guarantees.md promises, shown by counting them. Where a count depends on time, the work
// takes at least a given time, so a slower machine only lowers it.
#include <mutex>

#include "runtime/src/fiber/fiber.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

enum class queuer : std::uint8_t { same_fiber, other_fiber, plain_thread };

struct beside_a_batch : on_any_workers {
  static constexpr int batch_size = 50'000;

  /// `round_trip` parks its fiber, and something other than a job of the batch wakes it.
  void expect_to_pass(const std::function<void()>& round_trip) {
    for (const queuer who : {queuer::same_fiber, queuer::other_fiber, queuer::plain_thread}) {
      std::atomic<int> started = 0;
      std::atomic<bool> is_over = false;
      weft::task_group batch(*pool);
      auto queue_batch = [&] {
        for (int i = 0; i < batch_size; ++i)
          batch.go([&] {
            if (!is_over) ++started, spin_for(100us);
          });
      };
      if (who == queuer::same_fiber) queue_batch();
      if (who == queuer::other_fiber) weft::spawn(queue_batch).get();
      if (who == queuer::plain_thread) weft::blocking(queue_batch);
      const int before = started;
      for (int round = 0; round < 5; ++round) round_trip();
      // With several workers, the others go on with the batch while the kernel keeps one off its CPU.
      EXPECT_LT(started - before, workers == 1 ? 1000 : batch_size / 4) << static_cast<int>(who);
      is_over = true;
      batch.wait();
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, beside_a_batch, testing::Values(1, 2, 8), testing::PrintToStringParamName());

TEST_P(beside_a_batch, a_timer_wakes_its_fiber_first) {
  pool->run([&] { expect_to_pass([] { this_fiber::sleep_for(1ms); }); });
}

TEST_P(beside_a_batch, a_socket_wakes_its_fiber_first) {
  connection link;
  auto echo = spawn_parked(*pool, [&] {
    while (read_text(link.far) == "?") link.far.write_all("!").value();
  });
  pool->run([&] { expect_to_pass([&] { EXPECT_TRUE(link.near.write_all("?") && read_text(link.near) == "!"); }); });
}

TEST_P(beside_a_batch, a_fiber_wakes_another_first) {
  const weft::channel<int> ping, pong;
  auto echo = spawn_parked(*pool, [&] {
    for (const int ball : ping) pong.send(ball);
  });
  pool->run([&] { expect_to_pass([&] { EXPECT_TRUE(ping.send(1) && pong.recv()); }); });
}

AT_EACH_WORKER_COUNT(jobs);
using alone = on_workers<1>;

TEST_F(alone, jobs_of_unrelated_parents_start_about_in_order) {
  constexpr int parents = 100, rounds = 20, each_round = 30;
  int spawned = 0, started = 0, furthest = 0;
  weft::wait_group all;
  fan_out(*pool, parents, [&](int) {
    for (int round = 0; round < rounds; ++round, this_fiber::yield())
      for (int i = 0; i < each_round; ++i)
        all.go([&, place = spawned++] { furthest = std::max(furthest, std::abs(started++ - place)); });
  });
  all.wait();
  EXPECT_EQ(started, parents * rounds * each_round);
  EXPECT_LE(furthest, parents);
}

// The fiber that it wakes runs first, while the child lies on the tree stack.
TEST_F(alone, a_child_that_is_waited_for_does_not_fall_behind_a_later_batch) {
  constexpr int batch_size = 2000;
  for (const bool yields : {true, false}) {
    int started = 0;
    bool child_has_run = false;
    weft::event begin;
    auto batcher = spawn_parked(*pool, [&] {
      weft::task_group batch;
      begin.wait().value();
      for (int i = 0; i < batch_size; ++i) batch.go([&] { ++started; });
      while (!child_has_run) yields ? this_fiber::yield() : (spin_for(100us), this_fiber::checkpoint().value());
      batch.wait();
    });
    const int ahead = pool->run([&] {
      begin.set();
      return weft::spawn([&] { return child_has_run = true, started; }).get();
    });
    batcher.get();
    EXPECT_LT(ahead, batch_size / 2) << (yields ? "after a yield" : "after whole slices");
  }
}

TEST_P(jobs, do_not_pile_up_in_a_closed_loop) {
  const int loops = scaled(5000);
  for (const int each_round : {1, 5}) {
    // Each counts its own, because the kernel may keep a worker that has some off its CPU while the others go on.
    std::atomic<int> most_behind = 0;
    weft::wait_group all, all_there(loops);
    std::vector<std::atomic<int>> unstarted(loops);
    fan_out(*pool, loops, [&](int loop) {
      all_there.done();
      all_there.wait();
      for (int round = 0; round < 40; ++round) {
        this_fiber::sleep_for(100us);
        if (unstarted[loop] > 4 * each_round) ++most_behind;
        for (int i = 0; i < each_round; ++i) ++unstarted[loop], all.go([&, loop] { --unstarted[loop]; });
      }
    });
    all.wait();
    EXPECT_LE(most_behind, workers == 1 ? 0 : loops * 40 / 4) << each_round;
  }
}

TEST_F(alone, equal_clients_get_about_equal_service) {
  constexpr int clients = 500;
  int served = 0, most_overtaken = 0;
  weft::wait_group all_there(clients);
  fan_out(*pool, clients, [&](int) {
    all_there.done();
    all_there.wait();
    while (served < 100 * clients) {
      const int before = served;
      weft::spawn([] {}).get();
      most_overtaken = std::max(most_overtaken, served++ - before);
    }
  });
  EXPECT_LE(most_overtaken, 10 * clients);
}

struct time_slice : on_workers<1> {
  /// How often a loop of `step` goes round after a sleeper beside it has become due.
  int rounds_past_due(const std::function<void()>& step) {
    return pool->run([&] {
      // Turns that were short before must not buy the loop more time.
      for (int turn = 0; turn < 10'000; ++turn) this_fiber::yield();
      const auto due = weft::clock::now() + 5ms;
      const auto sleeper = weft::spawn({.child_first = true}, [=] { this_fiber::sleep_until(due); });
      int rounds = 0;
      for (; !sleeper.done(); step()) rounds += weft::clock::now() >= due;
      return rounds;
    });
  }
};

TEST_F(time_slice, ends_for_a_loop_on_a_ticker_that_is_always_overdue) {
  weft::ticker ticks(1us);
  EXPECT_LT(rounds_past_due([&] { ticks.wait().value(), spin_for(5ms); }), 30);
}

TEST_F(time_slice, ends_for_long_chunks_between_any_calls_that_can_wait) {
  weft::mutex lock;
  const weft::channel<int> box(1);
  weft::event is_set;
  is_set.set();
  const std::function<void()> calls[] = {[] { this_fiber::yield(); },        [] { this_fiber::checkpoint().value(); },
                                         [] { this_fiber::sleep_for(0ms); }, [&] { const std::lock_guard guard(lock); },
                                         [&] { is_set.wait().value(); },     [&] { box.send(1), box.recv().value(); },
                                         [] { weft::spawn([] {}).get(); }};
  for (const auto& call : calls) EXPECT_LT(rounds_past_due([&] { spin_for(5ms), call(); }), 30) << &call - calls;
}

// Programs make such calls under a std::mutex.
TEST_F(time_slice, does_not_end_in_a_short_turn_of_a_few_calls) {
  weft::event is_set;
  is_set.set();
  int cut_short = 0;
  auto last_seen = weft::clock::now();  // no later than the start of the next turn
  fan_out(*pool, 2, [&](int) {
    for (int round = 0; round < 500; ++round, this_fiber::yield()) {
      const auto start = std::exchange(last_seen, weft::clock::now());
      const std::uint64_t turn = pool->stats().switches;
      spin_for(100us);
      is_set.wait().value();
      cut_short += pool->stats().switches != turn && weft::clock::now() - start < 900us;
    }
  });
  EXPECT_EQ(cut_short, 0);
}

TEST_F(alone, a_producer_whose_calls_never_park_waits_for_its_own_jobs) {
  pool->run([] {
    long unstarted = 0, most = 0;
    weft::wait_group all;
    weft::mutex lock;
    for (int job = 0; job < scaled(2'000'000); ++job) {
      most = std::max(most, ++unstarted);
      all.go([&] { --unstarted; });
      const std::lock_guard guard(lock);
    }
    all.wait();
    EXPECT_LT(most, 100'000);
  });
}

TEST_F(alone, a_pinned_fiber_gets_its_share_and_no_more) {
  for (const int count : {3, 100, 1000}) {
    std::vector<int> turns(count);
    int total = 0;
    weft::wait_group all_there(count);
    fan_out(*pool, count, [&](int self) {
      std::optional<weft::pin> here;
      if (self % 50 == 0) here.emplace();
      all_there.done();
      all_there.wait();
      for (; total < 50 * count; ++total, this_fiber::yield()) ++turns[self];
    });
    const auto [least, most] = std::ranges::minmax(turns);
    EXPECT_LE(most - least, 1) << count;
  }
}

// A failure of these may be a hang.
struct rescue : on_workers<2> {
  /// Returns once the other worker has so many fibers that only yield. This one gives none a turn meanwhile.
  void fill_other_worker(int count) {
    std::atomic<int> there = 0;
    for (int i = 0; i < count; ++i)
      all.go([&] {
        for (++there; !stop;) this_fiber::yield();
      });
    spin_until([&] { return there == count; });
  }
  void TearDown() override { stop = true, all.wait(), with_runtime::TearDown(); }

  weft::wait_group all;
  std::atomic<bool> stop = false;
};

TEST_F(rescue, takes_the_oldest_first) {
  pool->run([&] {
    std::atomic<bool> is_held = false, may_go = false;
    all.go([&] { is_held = true, spin_until([&] { return may_go.load(); }); });
    spin_until([&] { return is_held.load(); });
    std::atomic<int> started = 0, furthest = 0;
    constexpr int count = 20'000;
    // The other worker may be rescued in its turn, and while its backlog is being carried it starts younger jobs. So
    // the whole order is for turn_queue's test.
    for (int place = 0; place < count; ++place)
      all.go([&, place] {
        if (started++ < 10) furthest = std::max(furthest.load(), place);
      });
    spin_until([&] { return pool->stats().shared_queue_depth == count; });
    may_go = true;
    spin_until([&] { return started == count; });
    EXPECT_LT(furthest, 1000);
    all.wait();
  });
}

TEST_F(rescue, keeps_the_order_of_jobs_that_each_hold_a_worker_long_enough_for_one) {
  std::atomic<int> started = 0, furthest = 0;
  held_workers until_all_are_queued(*pool);
  weft::task_group batch(*pool);
  for (int place = 0; place < 5000; ++place)
    batch.go([&, place] {
      // After those twenty, the kernel may keep a worker that has some off its CPU while the other does the rest.
      if (started++ >= 20) return;
      furthest = std::max(furthest.load(), place);
      std::this_thread::sleep_for(4ms);
    });
  until_all_are_queued.release();
  batch.wait();
  EXPECT_GE(pool->stats().rescues, 1);
  EXPECT_LT(furthest, 300);
}

TEST_F(rescue, does_not_keep_a_fiber_behind_others_that_yield_between_long_chunks) {
  std::atomic<int> chunks = 0;
  fan_out(*pool, 3, [&](int role) {
    if (role == 0) {
      for (int nap = 0; nap < 5; ++nap) this_fiber::sleep_for(5ms);
      stop = true;
    }
    for (; !stop; this_fiber::yield()) std::this_thread::sleep_for(10ms), ++chunks;
  });
  EXPECT_LT(chunks, 100);
}

TEST_F(rescue, takes_everything_however_full_the_other_worker_is) {
  pool->run([&] { fill_other_worker(600), fill_other_worker(100); });
  EXPECT_GE(pool->stats().rescues, 1);
}

TEST_F(rescue, comes_for_a_fiber_whose_yields_are_refused) {
  pool->run([&] {
    fill_other_worker(2);
    weft::detail::fiber& self = weft::detail::current_fiber();
    ++self.thread_locks;  // as the hook does for a std::mutex
    std::atomic<bool> has_run = false;
    all.go([&] { has_run = true; });
    while (!has_run) this_fiber::yield();
    --self.thread_locks;
  });
  EXPECT_GE(pool->stats().rescues, 1);
}

}  // namespace
