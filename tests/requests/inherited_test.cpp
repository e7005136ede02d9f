#include "tests/support/harness.hpp"
#include "tests/support/simulated.hpp"

namespace {

constinit weft::inherited<std::string> trace_id;

std::string seen() { return trace_id.get() ? *trace_id.get() : "none"; }

AT_EACH_WORKER_COUNT(inherited_values);

TEST_P(inherited_values, reach_every_child_and_pool_call_without_a_copy) {
  pool->run([] {
    weft::task_group made_before;
    const auto scope = trace_id.set("4711");
    const std::string* const original = trace_id.get();
    std::atomic<int> checks = 0;
    auto check = [&] { checks += trace_id.get() == original; };
    weft::spawn([&] { weft::spawn(check).get(); }).get();
    weft::spawn({.own_thread = true}, check).get();
    made_before.go(check);
    made_before.go_after(1ms, [&](weft::result<void>) { check(); });
    made_before.wait();
    weft::error_group fallible;
    fallible.go([&] { return check(), weft::result<void>(); });
    EXPECT_TRUE(fallible.wait());
    EXPECT_TRUE(weft::parallel_for(3, [&](int) { check(); }));
    weft::blocking(check);
    EXPECT_TRUE(weft::offload(check));
    EXPECT_EQ(checks, 10);
  });
}

TEST_P(inherited_values, reach_no_free_fiber_and_no_later_user_of_a_stack_or_thread) {
  pool->run([] {
    {
      const auto scope = trace_id.set("4711");
      weft::wait_group free;
      free.go([] { EXPECT_EQ(seen(), "none"); });
      free.wait();
      EXPECT_EQ(weft::run(seen), "4711");
      EXPECT_EQ(weft::blocking(seen), "4711");
    }
    EXPECT_EQ(weft::run(seen), "none");
    EXPECT_EQ(weft::blocking(seen), "none");
  });
}

TEST(inherited, nests_and_lives_as_long_as_a_child_has_it) {
  in_simulations([] {
    const weft::inherited<std::shared_ptr<int>> other;
    std::weak_ptr<int> watched;
    const auto outer = trace_id.set("outer");
    weft::task<> child;
    {
      const auto inner = trace_id.set("inner");
      const auto scope = other.set(std::make_shared<int>(7));
      watched = *other.get();
      child = weft::spawn([&] {
        this_fiber::sleep_for(1s);
        EXPECT_EQ(seen() + std::to_string(**other.get()), "inner7");
      });
    }
    EXPECT_EQ(seen(), "outer");
    EXPECT_EQ(other.get(), nullptr);
    EXPECT_FALSE(watched.expired());
    child.get();
    EXPECT_TRUE(watched.expired());
  });
}

TEST(inherited, that_is_set_in_a_generator_binds_only_its_body) {
  weft::generator<std::string> body([](auto& yield) {
    yield(seen());
    {
      const auto scope = trace_id.set("body");
      yield(seen());
      yield(seen());
    }
    yield(seen());
    yield(seen());
  });
  std::string heard;
  for (const char* id : {"a", "b", "c", "d", "e"}) {
    const auto scope = trace_id.set(id);
    heard += *body.resume() + ",";
    EXPECT_EQ(seen(), id);
  }
  EXPECT_EQ(heard, "a,body,body,d,e,");
}

TEST(inherited, keeps_only_the_last_value_of_a_long_relay) {
  const weft::inherited<std::shared_ptr<int>> baton;
  const auto counted = std::make_shared<int>();
  weft::event done;
  std::function<void(int)> hop = [&](int left) {
    const auto scope = baton.set(counted);
    if (left != 0) return weft::spawn(hop, left - 1).detach();
    EXPECT_LE(counted.use_count(), 4);
    done.set();
  };
  weft::runtime one({.workers = 1});
  one.go(hop, scaled(100'000));
  done.wait().value();
}

TEST(inherited, aborts_if_scopes_end_out_of_order) {
  auto misuse = [] {
    std::unique_ptr<weft::inherited<std::string>::scope> first(new auto(trace_id.set("first")));
    const auto second = trace_id.set("second");
    first.reset();
  };
  EXPECT_DEATH(misuse(), "ended out of order");
}

}  // namespace
