#include "tests/support/harness.hpp"

namespace {

using weft::signal_set;

void (*handler_of(int signal))(int) {
  struct sigaction current{};
  sigaction(signal, nullptr, &current);
  return current.sa_handler;
}

AT_EACH_WORKER_COUNT(signals);

TEST_P(signals, reach_a_set_that_was_made_after_the_threads) {
  signal_set set = pool->run([] { return signal_set({SIGTERM, SIGINT}); });
  auto waiter = spawn_parked(*pool, [&] { return set.wait().value(); });
  kill(getpid(), SIGTERM);
  EXPECT_EQ(waiter.get(), SIGTERM);
  // This one is handled on a worker, in the middle of a fiber.
  pool->run([] { raise(SIGINT); });
  EXPECT_EQ(set.wait().value(), SIGINT);
}

TEST_P(signals, are_kept_in_order_and_a_flood_of_one_hides_no_other) {
  signal_set set({SIGUSR1, SIGUSR2, SIGRTMAX});
  for (int i = 0; i < scaled(100'000); ++i) raise(SIGUSR2);
  raise(SIGRTMAX);
  raise(SIGUSR1);
  for (const int expected : {SIGUSR2, SIGRTMAX, SIGUSR1})
    EXPECT_EQ(pool->run([&] { return set.wait(); }).value(), expected);
  const weft::deadline limit(1ms);
  EXPECT_EQ(set.wait().error(), timed_out);
}

TEST(signal_sets, each_get_a_signal_and_the_last_restores_what_was_found) {
  signal(SIGUSR1, SIG_IGN);
  std::optional<signal_set> first(signal_set({SIGUSR1})), second(signal_set({SIGUSR1, SIGUSR2}));
  raise(SIGUSR1);
  EXPECT_EQ(first->wait().value() + second->wait().value(), 2 * SIGUSR1);
  first.reset();
  raise(SIGUSR1);
  EXPECT_EQ(second->wait().value(), SIGUSR1);
  *second = signal_set({SIGUSR1});
  EXPECT_EQ(handler_of(SIGUSR2), SIG_DFL);
  second.reset();
  EXPECT_EQ(handler_of(SIGUSR1), SIG_IGN);
}

TEST(signal_sets, refuse_what_they_cannot_take_and_change_nothing) {
  for (const int bad : {0, -1, 32, 65, SIGKILL, SIGSEGV})
    EXPECT_THAT([&] { signal_set({SIGUSR2, bad}); },
                testing::ThrowsMessage<std::invalid_argument>(HasSubstr("can't take " + std::to_string(bad))));
  EXPECT_EQ(handler_of(SIGUSR2), SIG_DFL);
}

TEST_P(signals, may_arrive_while_sets_come_and_go) {
  const signal_set keeper({SIGUSR1});
  const std::jthread sender([](const std::stop_token& done) {
    while (!done.stop_requested()) raise(SIGUSR1);
  });
  fan_out(*pool, 4, [](int) {
    for (int i = 0; i < 50; ++i) EXPECT_EQ(signal_set({SIGUSR1}).wait().value(), SIGUSR1);
  });
}

}  // namespace
