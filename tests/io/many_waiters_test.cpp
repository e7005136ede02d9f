// One datagram or connection wakes one of a socket's waiters, and none is left asleep beside unread data.
#include <climits>
#include <ranges>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

struct many_waiters : on_any_workers {
  static constexpr int waiters = scaled(1000) + 20;

  /// Each waiter calls `take` so many `times`, or until it fails.
  void park_all(const std::function<bool()>& take, int times) {
    for (int i = 0; i < waiters; ++i)
      parked.push_back(spawn_parked(*pool, [this, take, times] {
        for (int time = 0; time < times && take(); ++time) taken.try_send(1).value();
      }));
  }
  void await_taken(int count) {
    while (count-- > 0) taken.recv().value();
  }
  std::uint64_t turns_for(int count, const std::function<void()>& give) {
    const std::uint64_t before = pool->stats().switches;
    for (int i = 0; i < count; ++i) give(), await_taken(1);
    return pool->stats().switches - before;
  }
  bool receive() {
    std::array<char, 8> buffer;
    return receiver.recv_from(buffer).has_value();
  }
  void send() { sender.send("x").value(); }
  void TearDown() override { parked.clear(), receiver.close(), sender.close(), with_runtime::TearDown(); }

  weft::udp_socket receiver = weft::udp_socket::bind("127.0.0.1:0").value();
  weft::udp_socket sender = weft::udp_socket::connect(receiver.local_address()).value();
  weft::channel<int> taken{weft::unbounded};
  std::vector<weft::task<>> parked;
};
INSTANTIATE_TEST_SUITE_P(, many_waiters, testing::Values(1, 2, 8), testing::PrintToStringParamName());

TEST_P(many_waiters, cost_a_few_turns_for_each_datagram) {
  park_all([&] { return receive(); }, INT_MAX);
  EXPECT_LE(turns_for(100, [&] { send(); }), 400);
}

TEST_P(many_waiters, cost_a_few_turns_for_each_connection) {
  weft::tcp_listener listener = listen_on_loopback();
  park_all([&] { return listener.accept().has_value(); }, INT_MAX);
  EXPECT_LE(turns_for(100, [&] { weft::tcp_stream::connect(listener.local_address()).value().abort(); }), 400);
  parked.clear();
}

// A failure of the rest is a hang.

TEST_P(many_waiters, share_a_burst_that_makes_one_event) {
  restart_with_spares(0);
  park_all([&] { return receive(); }, 1);
  {
    const held_workers so_that_one_event_covers_all(*pool);
    for (int i = 0; i < 20; ++i) send();
  }
  await_taken(20);
  EXPECT_EQ(taken.size(), 0);
}

TEST_P(many_waiters, get_what_was_meant_for_one_that_is_cancelled) {
  park_all([&] { return receive(); }, 1);
  for (int i = 0; i < 10; ++i) {
    send();
    for (weft::task<>& each : parked | std::views::drop(2 * i) | std::views::take(2)) each.cancel();
    await_taken(1);
  }
  EXPECT_EQ(taken.size(), 0);
}

TEST_P(many_waiters, get_what_a_fiber_only_looks_at) {
  auto onlooker = spawn_parked(*pool, [&] { return weft::wait_readable(receiver.native_handle()); });
  park_all([&] { return receive(); }, 1);
  send();
  await_taken(1);
  EXPECT_EQ(taken.size(), 0);
}

TEST_P(many_waiters, all_hear_of_a_close) {
  park_all([&] { return receive(); }, 1);
  receiver.close();
  for (weft::task<>& each : parked) each.get();
  EXPECT_EQ(taken.size(), 0);
}

}  // namespace
