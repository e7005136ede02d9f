#include <netdb.h>

#include "tests/support/harness.hpp"
#include "tests/support/resolver/stand_in.hpp"
#include "tests/support/sockets.hpp"

namespace {

using weft::address;
using weft::tcp_stream;

AT_EACH_WORKER_COUNT(host_names);

TEST_P(host_names, resolve_to_their_addresses_in_order) {
  on_fiber_and_thread([] {
    EXPECT_THAT(weft::resolve(" LocalHost ", 80).value(), testing::Contains(address("127.0.0.1:80")));
    EXPECT_THAT(weft::resolve("127-0-0-3.127-0-0-2.127-0-0-3.test", 1).value(),
                ElementsAre("127.0.0.3:1", "127.0.0.2:1"));
    EXPECT_THAT(weft::resolve("::1", 1).value(), ElementsAre("[::1]:1"));
    EXPECT_EQ(weft::resolve("unknown.test", 1).error(), std::error_code(EAI_NONAME, weft::resolver_category()));
    EXPECT_EQ(weft::resolve("localhost", 70'000).error(), weft::address_errc::bad_port);
  });
}

TEST_P(host_names, are_looked_up_at_the_same_time) {
  fan_out(*pool, 100, [](int id) { EXPECT_TRUE(weft::resolve("meet100.127-0-0-" + std::to_string(id) + ".test", 1)); });
}

TEST_P(host_names, are_abandoned_at_an_interrupt_and_hold_up_no_runtime) {
  auto look_up = [] { return weft::resolve("held.127-0-0-1.test", 1).error(); };
  auto cancelled = pool->spawn(look_up);
  await_held_lookups(1);
  cancelled.cancel();
  EXPECT_EQ(cancelled.get(), canceled);
  on_fiber_and_thread([&] {
    const weft::deadline limit(5ms);
    EXPECT_EQ(look_up(), timed_out);
  });
  const std::size_t with_the_held = running_threads() - workers;
  pool.reset();
  release_held_lookups();
  spin_until([&] { return running_threads() < with_the_held; });
}

TEST_P(host_names, that_are_alike_share_one_look_up_even_when_it_was_abandoned) {
  auto look_up = [](int port) { return weft::resolve("held.127-0-0-1.test", port); };
  for (int round = 0; round < 600; ++round) {
    auto abandoned = spawn_parked(*pool, [&] { return look_up(1); });
    await_held_lookups(1);
    abandoned.cancel();
    ASSERT_EQ(abandoned.get().error(), canceled);
  }
  auto first = spawn_parked(*pool, [&] { return look_up(1); });
  auto second = spawn_parked(*pool, [&] { return look_up(2); });
  EXPECT_EQ(pool->stats().blocking.threads, 1);
  release_held_lookups();
  EXPECT_THAT(first.get().value(), ElementsAre(weft::address("127.0.0.1:1")));
  EXPECT_THAT(second.get().value(), ElementsAre(weft::address("127.0.0.1:2")));
}

TEST(full_pools, starve_no_call_of_another_kind) {
  weft::runtime pool({.workers = 1, .blocking_threads = 1});
  auto write_file = [] { return weft::file::open("/dev/null", O_WRONLY).value().write_at("x", 0); };
  weft::event released;
  auto user = spawn_parked(pool, [&] { return weft::blocking([&] { return released.wait(); }); });
  EXPECT_TRUE(pool.run([] { return weft::resolve("127-0-0-1.test", 1); }));
  auto name = pool.spawn([] { return weft::resolve("held.127-0-0-1.test", 1); });
  await_held_lookups(1);
  EXPECT_TRUE(pool.run(write_file));
  released.set();
  EXPECT_TRUE(user.get() && pool.run([] { return weft::blocking([] { return true; }); }));
  release_held_lookups();
  EXPECT_TRUE(name.get());
}

TEST(names_that_queue, are_never_asked_once_abandoned) {
  weft::runtime pool({.workers = 1, .blocking_threads = 1});
  auto first = pool.spawn([] { return weft::resolve("held.127-0-0-1.test", 1); });
  await_held_lookups(1);
  auto queued = spawn_parked(pool, [] { return weft::resolve("meet2.test", 1).error(); });
  queued.cancel();
  EXPECT_EQ(queued.get(), canceled);
  release_held_lookups();
  EXPECT_TRUE(first.get());
  EXPECT_TRUE(pool.run([] { return weft::resolve("localhost", 1); }));
  EXPECT_EQ(pool.stats().blocking.finished, 2);
}

TEST_P(host_names, connect_past_addresses_that_refuse_or_never_answer) {
  on_fiber_and_thread([] {
    const deaf_listener dead("127.0.0.2:0");
    const int port = dead.listener.local_address().port();
    const auto alive = weft::tcp_listener::bind({"127.0.0.4", port}).value();
    const address name("127-0-0-2.127-0-0-3.127-0-0-4.test", port);
    EXPECT_EQ(tcp_stream::connect(name).value().peer_address(), alive.local_address());
    const weft::deadline limit(1min);
    EXPECT_EQ(tcp_stream::connect(name).value().peer_address(), alive.local_address());
  });
}

TEST_P(host_names, keep_a_slow_first_address_in_the_race) {
  deaf_listener slow("127.0.0.2:0");
  const int port = slow.listener.local_address().port();
  const deaf_listener dead({"127.0.0.3", port});
  const address name("127-0-0-2.127-0-0-3.test", port);
  on_fiber_and_thread([&] {
    const weft::deadline limit(20ms);
    EXPECT_EQ(tcp_stream::connect(name).error(), timed_out);
  });
  const std::size_t before = open_descriptors();
  auto connected = pool->spawn([&] { return tcp_stream::connect(name); });
  spin_until([&] { return open_descriptors() == before + 2; });
  slow.listener.accept().value();
  EXPECT_EQ(connected.get().value().peer_address(), slow.listener.local_address());
}

TEST_P(host_names, fail_to_connect_when_every_address_has) {
  const auto elsewhere = listen_on_loopback();
  on_fiber_and_thread([&] {
    EXPECT_EQ(tcp_stream::connect({"127-0-0-2.127-0-0-3.test", elsewhere.local_address().port()}).error(),
              std::errc::connection_refused);
  });
}

}  // namespace
