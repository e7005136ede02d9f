#include "tests/support/harness.hpp"
#include "tests/support/lines.hpp"
#include "tests/sync/waitables.hpp"

namespace {

constexpr auto for_ever = std::chrono::nanoseconds::max();

struct every_wait : testing::WithParamInterface<std::tuple<waitable_kind, int>>, with_runtime {
  every_wait() : with_runtime(std::get<1>(GetParam())) {}

  std::unique_ptr<waitable> make() { return std::get<0>(GetParam()).make(*pool); }

  const int rounds = std::get<0>(GetParam()).rounds;

  /// Runs the two sides four times at once: each as a fiber and as a thread. They pass waitables over the channel.
  template <class Waiter, class Waker>
  void in_every_pairing(Waiter waiter, Waker waker) {
    std::array<weft::channel<waitable*>, 4> lines;
    std::vector<std::jthread> threads;
    std::vector<weft::task<>> fibers;
    auto start = [&](bool as_fiber, auto side) {
      as_fiber ? void(fibers.push_back(pool->spawn(side))) : void(threads.emplace_back(side));
    };
    for (int pairing = 0; pairing < 4; ++pairing) {
      start(pairing & 1, [&, pairing] {
        dice random(pairing);
        waiter(lines[pairing], random);
        lines[pairing].close();
      });
      start(pairing & 2, [&, pairing] {
        dice random(pairing + 4);
        for (waitable* subject : lines[pairing]) waker(*subject, lines[pairing], random);
      });
    }
    for (auto& fiber : fibers) fiber.get();
  }
};

struct every_timed_wait : every_wait {};

std::string name_of(const testing::TestParamInfo<every_wait::ParamType>& test) {
  return std::get<0>(test.param).name + "_" + std::to_string(std::get<1>(test.param));
}

std::vector<waitable_kind> timed_waitables() {
  std::vector<waitable_kind> kinds = every_waitable();
  std::erase_if(kinds, [](const waitable_kind& kind) { return !kind.can_time_out; });
  return kinds;
}

INSTANTIATE_TEST_SUITE_P(, every_wait, testing::Combine(testing::ValuesIn(every_waitable()), testing::Values(1, 2, 8)),
                         name_of);
INSTANTIATE_TEST_SUITE_P(, every_timed_wait,
                         testing::Combine(testing::ValuesIn(timed_waitables()), testing::Values(1, 2, 8)), name_of);

TEST_P(every_timed_wait, returns_once_when_its_timeout_races_a_wake_up) {
  in_every_pairing(
      [&](const weft::channel<waitable*>& line, dice& random) {
        for (int round = 0; round < rounds; ++round) {
          const std::unique_ptr<waitable> subject = make();
          line.send(subject.get());
          const bool woken = subject->wait_for(random.up_to(200us));
          const auto start = weft::clock::now();
          EXPECT_TRUE(this_fiber::sleep_for(50us));
          EXPECT_GE(weft::clock::now() - start, 50us);
          EXPECT_EQ(line.recv().value(), subject.get());
          // A wait that timed out has taken nothing.
          EXPECT_TRUE(woken || subject->wait_for(for_ever));
        }
      },
      [](waitable& subject, const weft::channel<waitable*>& line, dice& random) {
        this_fiber::sleep_for(random.up_to(200us));
        subject.release();
        line.send(&subject);
      });
}

TEST_P(every_wait, lets_the_woken_destroy_it_at_once) {
  in_every_pairing(
      [&](const weft::channel<waitable*>& line, dice& random) {
        for (int round = 0; round < rounds; ++round) {
          const std::unique_ptr<waitable> subject = make();
          line.send(subject.get());
          spin_for(random.up_to(5us));
          EXPECT_TRUE(subject->wait_for(for_ever));
        }
      },
      [](waitable& subject, const auto& /*line*/, dice& random) {
        spin_for(random.up_to(5us));
        subject.release();
      });
}

TEST_P(every_timed_wait, takes_extreme_durations) {
  on_fiber_and_thread([&] {
    const std::unique_ptr<waitable> subject = make();
    for (const auto limit : {0ns, -1ns, std::chrono::nanoseconds::min()}) EXPECT_FALSE(subject->wait_for(limit));
    auto patient = spawn_parked(*pool, [&] { return subject->wait_for(for_ever); });
    this_fiber::sleep_for(2ms);
    EXPECT_FALSE(patient.done());
    subject->release();
    EXPECT_TRUE(patient.get());
  });
}

/// Expects `step`, repeated so often on 500 fibers, to need no more memory at the end than at the start.
template <class Step>
void expect_flat_memory(weft::runtime& pool, int total, Step step) {
  const int fibers = scaled(500);
  auto repeat = [&](int times) {
    fan_out(pool, fibers, [&](int) {
      for (int i = 0; i < times; ++i) step();
    });
  };
  repeat(10);
  const long before = heap_in_use();
  repeat(total / fibers);
  EXPECT_USAGE_LT(heap_in_use() - before, 256 << 10);
}

TEST_P(every_timed_wait, leaves_nothing_behind_when_it_times_out) {
  if (std::get<0>(GetParam()).starts_helpers) {
    const std::unique_ptr<waitable> subject = make();
    fan_out(*pool, 20, [&](int) {
      for (int round = 0; round < 20; ++round) EXPECT_FALSE(subject->wait_for(100us));
    });
    return spin_until([&] { return pool->stats().live_fibers == 0; });
  }
  restart_with_spares(0);  // whose records would count
  const std::unique_ptr<waitable> subject = make();
  // They all share one mechanism, so one of them gets the full million.
  const int total = std::get<0>(GetParam()).name == "channel_recv" ? 1'000'000 : 50'000;
  expect_flat_memory(*pool, scaled(total), [&] { EXPECT_FALSE(subject->wait_for(100us)); });
  subject->release();
}

INSTANTIATE_TEST_SUITE_P(, every_line, testing::ValuesIn(every_line_kind()), every_line::name_of);

TEST_P(every_line, drains_in_a_few_rounds_whatever_newcomers_do) {
  EXPECT_LE(rounds(false), waiting_line::most_rounds);
  EXPECT_LE(rounds(true), waiting_line::most_rounds);
}

AT_EACH_WORKER_COUNT(distant_deadlines);

TEST_P(distant_deadlines, leave_nothing_behind_when_they_are_met_at_once) {
  restart_with_spares(0);
  const weft::channel<int> line;
  auto sender = pool->spawn([&] {
    while (line.send(1)) continue;
  });
  expect_flat_memory(*pool, scaled(1'000'000), [&] {
    const weft::deadline limit(1h);
    EXPECT_TRUE(line.recv());
  });
}

}  // namespace
