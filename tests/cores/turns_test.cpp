// The outcomes under "Fair turns" in docs/guarantees.md. Times are simulated, and in microseconds.
#include <map>
#include <mutex>
#include <thread>

#include "runtime/src/fiber/fiber.hpp"
#include "tests/cores/on_cores.hpp"

namespace {

struct turns : on_cores {
  // Either keeps every worker busy for longer than a test looks.
  const int small_batch = std::max(2000, 600 * workers), large_batch = std::max(50'000, 3 * small_batch);
  static constexpr auto job_length = 100us;

  static void queue_batch(weft::runtime& pool, int size) {
    for (int job = 0; job < size; ++job) pool.go([] { work(job_length); });
  }
};
ON_SIMULATED_CORES(turns);

/// Two runs differ by chance too, since other jobs are under way at the moment that counts.
testing::AssertionResult does_not_grow(long small, long large, long chance) {
  if (large <= small + small / 4 + chance) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "it grew from " << small << " to " << large;
}

struct longest_waits_of_a_fiber {
  long woken = 0, yielding = 0;
};

long length_of(const std::function<void()>& wait) {
  const auto start = weft::clock::now();
  wait();
  return microseconds_since(start);
}

enum class queuer : std::uint8_t { same_fiber, other_fiber, plain_thread };

TEST_P(turns, the_wait_of_a_woken_or_yielding_fiber_does_not_grow_with_the_queued_jobs) {
  const auto longest_waits = [&](queuer who, int batch) {
    return simulate([&] {
      static auto ends = weft::unix_stream::pair().value();
      static const weft::channel<int> ping, pong;
      static std::array<char, 8> bytes;
      weft::go([] {
        while (ends.second.read(bytes)) ends.second.write_all("!").value();
      });
      weft::go([] {
        for (const int ball : ping) pong.send(ball).value();
      });
      this_fiber::sleep_for(1ms).value();

      weft::runtime& pool = weft::current_runtime();
      static weft::event is_queued;
      const auto queue = [&] { queue_batch(pool, batch), is_queued.set(); };
      if (who == queuer::same_fiber) queue();
      if (who == queuer::other_fiber) weft::go(queue);
      if (who == queuer::plain_thread) static const std::jthread thread(queue);
      is_queued.wait().value();

      longest_waits_of_a_fiber longest;
      for (int round = 0; round < 3; ++round) {
        raise_to(longest.woken, length_of([] { this_fiber::sleep_for(10us).value(); }));
        raise_to(longest.woken, length_of([] { ends.first.write_all("?").value(), ends.first.read(bytes).value(); }));
        raise_to(longest.woken, length_of([] { ping.send(1).value(), pong.recv().value(); }));
        if (who != queuer::same_fiber) raise_to(longest.yielding, length_of(this_fiber::yield));
      }
      return longest;
    });
  };
  // With thieves it is chance whether a waiter meets the jobs that the last spawns have earned, and how many of the
  // jobs that its worker has stolen are left at a yield. Growth would be a thousand jobs or more.
  namespace tuning = weft::detail::tuning;
  const long job = job_length / 1us;
  for (const queuer who : {queuer::same_fiber, queuer::other_fiber, queuer::plain_thread}) {
    const auto small = longest_waits(who, small_batch), large = longest_waits(who, large_batch);
    SCOPED_TRACE(static_cast<int>(who));
    EXPECT_TRUE(does_not_grow(small.woken, large.woken, job * (workers == 1 ? 4 : tuning::widest_fork)));
    EXPECT_TRUE(does_not_grow(small.yielding, large.yielding, job * (workers == 1 ? 4 : tuning::ring_size / 2)));
  }
}

TEST_P(turns, a_child_that_is_waited_for_does_not_fall_behind_a_later_batch) {
  using step = void (*)();
  const auto jobs_ahead = [&](step after_batch, step sibling, int batch) {
    return simulate([&] {
      static weft::event begin;
      static int started = 0;
      keep_busy(2 * (workers - 1));
      weft::go([=] {
        begin.wait().value();
        for (int job = 0; job < batch; ++job) weft::go([] { ++started, work(10us); });
        while (after_batch) after_batch();
      });
      this_fiber::sleep_for(2ms).value();
      begin.set();
      if (sibling) weft::go(sibling);
      return weft::spawn([] { return started; }).get();
    });
  };
  const step yields = [] { this_fiber::yield(); }, spawns = [] { weft::go([] {}); };
  const step computes = [] { work(100us), this_fiber::checkpoint().value(); };
  const std::pair<step, step> mixes[] = {{yields, {}}, {computes, {}}, {{}, yields}, {{}, spawns}};
  for (const auto& mix : mixes)
    EXPECT_TRUE(
        does_not_grow(jobs_ahead(mix.first, mix.second, 2000), jobs_ahead(mix.first, mix.second, 20'000), workers))
        << "mix " << &mix - mixes;
}

TEST_P(turns, a_backlog_of_quick_jobs_drains_in_a_few_rounds_of_slow_fibers) {
  const int rounds = simulate([&] {
    static int left = 1000 * workers, turns_taken = 0;
    constexpr int slow_fibers = 50;
    on_each_worker([] {
      for (int each = 0; each < slow_fibers; ++each)
        weft::go([] {
          for (;; this_fiber::sleep_for(1us).value()) ++turns_taken, work(100us);
        });
    });
    this_fiber::sleep_for(20ms).value();
    weft::runtime& pool = weft::current_runtime();
    const int before = turns_taken;
    static const std::jthread thread([&pool] {
      for (int jobs = 1000 * static_cast<int>(pool.settings().workers.value()); jobs > 0; --jobs)
        pool.go([] { --left; });
    });
    while (left > 0) this_fiber::sleep_for(1ms).value();
    return (turns_taken - before) / (slow_fibers * workers);
  });
  EXPECT_LT(rounds, 50);
}

TEST_P(turns, jobs_of_unrelated_parents_start_about_in_order) {
  constexpr int each_round = 30;
  const int most_overtaken = simulate([&] {
    int most = 0;
    on_each_worker([&] {
      constexpr int parents = 20, rounds = 4;
      int spawned = 0, started = 0;
      for (int parent = 0; parent < parents; ++parent)
        weft::go([&] {
          for (int round = 0; round < rounds; ++round, this_fiber::yield())
            for (int job = 0; job < each_round; ++job)
              weft::go([&, place = spawned++] { raise_to(most, started++ - place), work(5us); });
        });
      while (started != parents * rounds * each_round) work(5us), this_fiber::yield();
    });
    return most;
  });
  EXPECT_LE(most_overtaken, each_round);
}

TEST_P(turns, jobs_do_not_pile_up_in_a_closed_loop) {
  const int loops = 1000 + 16 * workers;
  for (const int each_round : {1, 5}) {
    const int most_unstarted = simulate([&] {
      static int unstarted = 0;
      int most = 0;
      fan_out(loops, [&](int) {
        for (int round = 0; round < 20; ++round) {
          this_fiber::sleep_for(100us).value();
          for (int job = 0; job < each_round; ++job)
            raise_to(most, ++unstarted), weft::go([] { --unstarted, work(10us); });
        }
      });
      return most;
    });
    EXPECT_LE(most_unstarted, 2 * loops * each_round) << "more than the jobs of two rounds";
  }
}

TEST_P(turns, the_backlog_of_a_producer_whose_calls_never_park_does_not_grow) {
  const auto most_unstarted = [&](int jobs) {
    return simulate([&] {
      static long unstarted = 0;
      long most = 0;
      weft::mutex lock;
      for (int job = 0; job < jobs; ++job) {
        raise_to(most, ++unstarted);
        weft::go([this] { --unstarted, work(workers * 1us); });
        const std::lock_guard guard(lock);
        work(100ns);
      }
      return most;
    });
  };
  const int jobs = workers < 8 ? 20'000 : 80'000;  // enough to fill every worker's queue
  // Thieves fill their queues to a level that wanders. A backlog without a bound would grow by more than `jobs`.
  EXPECT_TRUE(does_not_grow(most_unstarted(jobs), most_unstarted(3 * jobs), jobs / 10));
}

TEST_P(turns, equal_clients_of_a_worker_get_about_equal_service) {
  const int clients = 200 + 8 * workers;
  const int most_overtaken = simulate([&] {
    std::map<pthread_t, int> served_on;
    int served = 0, most = 0;
    fan_out(clients, [&](int) {
      for (; served < 40 * clients; ++served) {
        const int& served_here = served_on[current_thread()];
        const int before = served_here;
        weft::spawn([&] { work(10us), ++served_on[current_thread()]; }).get();
        raise_to(most, served_here - before);
      }
    });
    return most;
  });
  EXPECT_LE(most_overtaken, 10 * clients);
}

TEST_P(turns, a_loop_of_calls_that_can_wait_gives_way_to_a_timer_however_short_its_earlier_turns) {
  struct tools {
    weft::mutex lock;
    weft::channel<int> box{1};
    weft::event is_set;
    weft::ticker overdue{1us};
  };
  void (*const calls[])(tools&) = {[](tools&) { this_fiber::yield(); },
                                   [](tools&) { this_fiber::checkpoint().value(); },
                                   [](tools&) { this_fiber::sleep_for(0ms).value(); },
                                   [](tools& own) { const std::lock_guard guard(own.lock); },
                                   [](tools& own) { own.is_set.wait().value(); },
                                   [](tools& own) { own.box.send(1).value(), own.box.recv().value(); },
                                   [](tools& own) { own.overdue.wait().value(); },
                                   [](tools&) { weft::spawn([] {}).get(); }};
  for (const auto& call : calls)
    for (const auto chunk : {10us, 5000us}) {
      const long latest = simulate([&] {
        long most = 0;
        int asleep = workers;
        on_each_worker([&] {
          tools own;
          own.is_set.set();
          for (int turn = 0; turn < 500; ++turn) this_fiber::yield();
          weft::go({.child_first = true}, [&, due = weft::clock::now() + 2ms] {
            this_fiber::sleep_until(due).value();
            raise_to(most, microseconds_since(due)), --asleep;
          });
          while (asleep != 0) work(chunk), call(own);
        });
        return most;
      });
      EXPECT_LE(latest, (3 * chunk + 3ms) / 1us) << "call " << &call - calls << " after chunks of " << chunk.count();
    }
}

// Programs make such calls under a std::mutex.
TEST_P(turns, a_short_turn_of_a_few_calls_is_not_cut) {
  const int cut_short = simulate([&] {
    std::map<pthread_t, int> last_to_run;
    int cuts = 0;
    fan_out(3 * workers, [&](int self) {
      weft::event is_set;
      is_set.set();
      for (int round = 0; round < 100; ++round, this_fiber::yield()) {
        last_to_run[current_thread()] = self;
        work(100us);
        is_set.wait().value();
        cuts += last_to_run[current_thread()] != self;
      }
    });
    return cuts;
  });
  EXPECT_EQ(cut_short, 0);
}

TEST_P(turns, fibers_that_yield_take_equal_turns_on_their_worker_whether_pinned_or_not) {
  for (const int count : {3, 100 + 1000 / workers}) {
    const int widest_gap = simulate([&] {
      int widest = 0;
      on_each_worker([&] {
        std::vector<int> turns_of(count);
        int total = 0;
        fan_out(count, [&](int self) {
          std::optional<weft::pin> here;
          if (self % 3 == 0) here.emplace();
          for (; total < 20 * count; work(5us), this_fiber::yield()) ++total, ++turns_of[self];
        });
        const auto [least, most] = std::ranges::minmax(turns_of);
        raise_to(widest, most - least);
      });
      return widest;
    });
    EXPECT_LE(widest_gap, 1) << count;
  }
}

struct stuck_workers : on_cores {
  /// A lone worker's fibers go to a spare.
  auto beside_busy_peers(auto scene) const {
    return from_outside(workers == 1, [&](weft::runtime& pool) {
      return pool.run([&] {
        keep_busy(2 * workers);
        this_fiber::sleep_for(10ms).value();
        return scene();
      });
    });
  }
};
ON_SIMULATED_CORES(stuck_workers);

TEST_P(stuck_workers, lose_every_fiber_that_may_move_however_busy_the_others_are) {
  const int stranded = from_outside(workers == 1, [&](weft::runtime& pool) {
    return pool.run([&] {
      static int left = 600;
      static weft::event go_on;
      static const auto due = weft::clock::now() + 30ms;
      const weft::pin with_their_timers;
      for (int each = 0; each < 200; ++each) {
        weft::go({.child_first = true}, [] { go_on.wait().value(), --left; });
        weft::go({.child_first = true}, [] { this_fiber::sleep_until(due).value(), --left; });
      }
      keep_busy(600 + 10 * workers);
      this_fiber::sleep_for(5ms).value();
      for (int each = 0; each < 200; ++each) weft::go([] { --left; });
      go_on.set();
      while (left != 0 && weft::clock::now() < due + 1s) work(1ms);
      return left;
    });
  });
  EXPECT_EQ(stranded, 0);
}

TEST_P(stuck_workers, include_one_whose_fiber_has_its_yields_refused) {
  EXPECT_TRUE(beside_busy_peers([] {
    static bool has_run = false;
    ++weft::detail::current_fiber().thread_locks;  // as the hook does for a std::mutex
    weft::go([] { has_run = true; });
    for (int round = 0; round < 1000 && !has_run; ++round) work(100us), this_fiber::yield();
    --weft::detail::current_fiber().thread_locks;
    return has_run;
  }));
}

TEST_P(stuck_workers, lose_their_oldest_jobs_first) {
  const int latest = beside_busy_peers([] {
    static int started = 0, latest_of_first_ten = 0;
    for (int place = 0; place < 20'000; ++place)
      weft::go([=] {
        if (started++ < 10) raise_to(latest_of_first_ten, place);
        work(100us);
      });
    while (started < 10) work(1ms);
    return latest_of_first_ten;
  });
  EXPECT_LT(latest, 2000);
}

TEST_P(stuck_workers, keep_about_the_order_of_jobs_that_each_get_a_worker_stuck) {
  const int latest_of_first = from_outside(0, [&](weft::runtime& pool) {
    static int started = 0, latest = 0;
    for (int place = 0; place < 5000 * std::max(workers / 8, 1); ++place)
      pool.go([=, this] {
        if (started++ < 10 * workers) raise_to(latest, place);
        std::this_thread::sleep_for(4ms);
      });
    while (started < 10 * workers) std::this_thread::sleep_for(1ms);
    return latest;
  });
  EXPECT_LT(latest_of_first, 150 * workers);
}

TEST_P(stuck_workers, do_not_keep_a_sleeper_behind_fibers_that_yield_between_long_chunks) {
  const long latest = simulate([&] {
    for (int each = 0; each < workers; ++each)
      weft::go([] {
        for (;; this_fiber::yield()) std::this_thread::sleep_for(10ms);
      });
    long most = 0;
    for (int nap = 0; nap < 10; ++nap) {
      const auto due = weft::clock::now() + 5ms;
      this_fiber::sleep_until(due).value();
      raise_to(most, microseconds_since(due));
    }
    return most;
  });
  EXPECT_LE(latest, 3 * 10ms / 1us);
}

}  // namespace
