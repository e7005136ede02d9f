#include <map>

#include "tests/support/harness.hpp"

namespace {

/// Stands for a logger's context. It is found anew at each call, as it is inside a library.
[[gnu::noinline]] int& context_of_thread() {
  thread_local int context = 0;
  int* address = &context;
  asm volatile("" : "+r"(address));
  return *address;
}

AT_EACH_WORKER_COUNT(on_switch);

TEST_P(on_switch, carries_a_thread_local_through_every_kind_of_switch_and_hides_it_from_other_fibers) {
  weft::mutex contended;
  fan_out(*pool, 32, [&](int id) {
    auto ends = weft::unix_stream::pair().value();
    char byte[1];
    auto sees_none = [] { EXPECT_EQ(context_of_thread(), 0); };
    const std::function<void()> switches[] = {
        [] { this_fiber::yield(); },
        [] { this_fiber::sleep_for(10us).value(); },
        [&] { holding(contended), this_fiber::yield(); },
        [&] { weft::spawn(sees_none).get(); },
        [&] { weft::spawn({.child_first = true}, sees_none).get(); },
        [] { weft::blocking([] {}); },
        [] { spin_for(150us), this_fiber::checkpoint().value(); },
        [&] { ends.first.write_all("x").value(), ends.second.read(byte).value(); }};
    sees_none();
    context_of_thread() = id + 1;
    {
      const weft::on_switch scope([] { context_of_thread() = 0; }, [&] { context_of_thread() = id + 1; });
      for (int round = 0; round < 10; ++round)
        for (const auto& each : switches) {
          each();
          ASSERT_EQ(context_of_thread(), id + 1) << "switch " << &each - switches;
        }
    }
    context_of_thread() = 0;
  });
}

TEST_P(on_switch, nests_and_may_end_in_any_order_and_keeps_errno) {
  pool->run([] {
    std::string order;
    std::map<char, std::optional<weft::on_switch>> scopes;
    for (const char name : {'a', 'b', 'c'})
      scopes[name].emplace([&, name] { order += name, errno = EINTR; },
                           [&, name] { order += static_cast<char>(name - 32); });
    const weft::on_switch empty(nullptr, nullptr);
    auto order_of_a_switch = [&] {
      errno = EDOM;
      this_fiber::yield();
      EXPECT_EQ(errno, EDOM);
      return std::exchange(order, "");
    };
    EXPECT_EQ(order_of_a_switch(), "cbaABC");
    scopes['b'].reset();
    EXPECT_EQ(order_of_a_switch(), "caAC");
    scopes.clear();
    EXPECT_EQ(order_of_a_switch(), "");
  });
}

TEST_P(on_switch, does_nothing_where_no_other_fiber_shares_the_thread) {
  auto calls_in_a_sleep = [] {
    int calls = 0;
    const weft::on_switch scope([&] { ++calls; }, [&] { ++calls; });
    this_fiber::sleep_for(1ms).value();
    return calls;
  };
  EXPECT_EQ(calls_in_a_sleep(), 0);
  EXPECT_EQ(pool->spawn({.own_thread = true}, calls_in_a_sleep).get(), 0);
}

TEST(on_switch_scopes, do_not_pin_their_fiber) {
  weft::runtime({.workers = 1, .spare_workers = 1}).run([] {
    const weft::on_switch scope([] {}, [] {});
    std::atomic<bool> has_gone_on = false;
    auto hog = weft::spawn({.child_first = true}, [&] { spin_until([&] { return has_gone_on.load(); }); });
    has_gone_on = true;
    hog.get();
    EXPECT_GE(weft::current_runtime().stats().spares.started, 1);
  });
}

TEST(on_switch_misuse, is_named) {
  auto run = [](auto body) { weft::runtime({.workers = 1}).run(body); };
  EXPECT_DEATH(run([] {
                 const weft::on_switch scope([] { this_fiber::sleep_for(1h).value(); }, nullptr);
                 this_fiber::yield();
               }),
               "a function of an on_switch waited");
  EXPECT_DEATH(run([] { weft::spawn([] { return std::make_unique<weft::on_switch>(nullptr, nullptr); }).get(); }),
               "destroyed by another fiber");
}

}  // namespace
