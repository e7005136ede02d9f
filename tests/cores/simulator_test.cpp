// The simulator itself, since the other tests and the curves trust it.
#include <mutex>
#include <thread>

#include "tests/cores/on_cores.hpp"
#include "tests/cores/simulator/costs.hpp"

namespace {

/// How long `count` plain threads take to run `body(index)` side by side, in microseconds.
long time_on_threads(int count, auto body) {
  return cores::run(1, [&] {
    const auto start = weft::clock::now() + 10ms;
    std::vector<std::jthread> threads(count);
    for (int index = 0; index < count; ++index)
      threads[index] = std::jthread([&, index] { this_fiber::sleep_until(start).value(), body(index); });
    threads.clear();
    return microseconds_since(start);
  });
}

TEST(simulated_cores, compute_side_by_side_unless_they_share_a_mutex) {
  EXPECT_EQ(time_on_threads(16, [](int) { work(10ms); }) / 1000, 10);
  static std::mutex lock;
  EXPECT_EQ(time_on_threads(16, [](int) { lock.lock(), work(10ms), lock.unlock(); }) / 1000, 160);
}

TEST(simulated_cores, queue_for_a_line_that_they_share_and_not_for_their_own) {
  constexpr int threads = 16, rounds = 10'000;
  struct alignas(64) line {
    weft::detail::atomic<int> count;
  };
  static std::array<line, threads> lines;
  const auto time_on = [](int line_count) {
    return time_on_threads(threads, [=](int index) {
      for (int round = 0; round < rounds; ++round)
        lines[index % line_count].count.fetch_add(1, weft::detail::relaxed), work(500ns);
    });
  };
  EXPECT_EQ(time_on(threads) / 1000, rounds * (500ns + cores::cost::locked_access) / 1ms);
  EXPECT_EQ(time_on(1) / 1000, threads * rounds * cores::cost::line_transfer / 1ms);
}

TEST(simulated_cores, give_one_run_for_one_seed) {
  const auto run_with = [](std::uint64_t seed) {
    return cores::run(seed, [] {
      cores::start_runtime({.workers = 8}).run([] {
        weft::event is_set;
        is_set.set();
        on_cores::fan_out(100, [&](int) {
          for (int round = 0; round < 20; ++round, this_fiber::yield())
            weft::select(weft::on_event(is_set, [] { work(3us); }), weft::on_event(is_set, [] { work(17us); })).value();
        });
      });
      return weft::clock::now().time_since_epoch().count();
    });
  };
  EXPECT_EQ(run_with(1), run_with(1));
  EXPECT_NE(run_with(1), run_with(2));
}

TEST(simulated_cores, report_a_hang) {
  EXPECT_THROW(cores::run(1, [] { return weft::event().wait().has_value(); }), std::runtime_error);
}

}  // namespace
