#include <pthread.h>

#include <array>
#include <coroutine>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

bool is_fiber_on_own_thread() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return this_fiber::id() != 0 && std::string_view(name.data()) == "weft-own";
}

struct detached_coroutine {
  struct promise_type {
    detached_coroutine get_return_object() const noexcept { return {}; }
    std::suspend_never initial_suspend() const noexcept { return {}; }
    std::suspend_never final_suspend() const noexcept { return {}; }
    void return_void() const noexcept {}
    void unhandled_exception() const noexcept { std::terminate(); }
  };
};

detached_coroutine call_after_co_await(std::function<void()> body) {
  co_await weft::spawn([] {});
  body();
}

using spawn_route = std::function<void(const std::function<void()>&)>;

// Each has `body` called once, in a new fiber.
std::vector<std::pair<const char*, spawn_route>> spawn_routes() {
  using body = const std::function<void()>&;
  return {{"go", [](body f) { weft::go(f); }},
          {"spawn", [](body f) { weft::spawn(f).get(); }},
          {"options", [](body f) { weft::go({.name = "named", .stack_size = 64 << 10}, f); }},
          {"child_first", [](body f) { weft::go({.child_first = true}, f); }},
          {"task_group",
           [](body f) {
             weft::task_group group;
             group.go(f), group.wait();
           }},
          {"wait_group",
           [](body f) {
             weft::wait_group group;
             group.go(f), group.wait();
           }},
          {"parallel_for", [](body f) { weft::parallel_for(1, [&](int) { f(); }).value(); }},
          {"go_after", [](body f) { weft::go_after(1ms, [f](weft::result<void> why) { why.value(), f(); }); }},
          {"go_when_readable",
           [](body f) {
             weft::tcp_listener listener = listen_on_loopback();
             const weft::tcp_stream client = weft::tcp_stream::connect(listener.local_address()).value();
             weft::go_when_readable(std::move(listener), [f](auto, weft::result<void> why) { why.value(), f(); });
           }},
          {"co_await", [](body f) { call_after_co_await(f); }},
          {"a pool's maker",
           [](body f) {
             weft::pool numbers(1, [&] { return f(), 1; });
             EXPECT_TRUE(numbers.acquire());
           }},
          {"from weft::blocking", [](body f) { weft::blocking([&] { weft::go(f); }); }}};
}

TEST(thread_per_fiber, gives_a_thread_to_the_fibers_of_every_route_and_only_in_its_runtime) {
  for (const bool is_set : {true, false}) {
    weft::runtime pool({.workers = 1, .thread_per_fiber = is_set});
    EXPECT_EQ(pool.run(is_fiber_on_own_thread), is_set);
    for (const auto& route : spawn_routes()) {
      const weft::channel<bool> seen(1);
      pool.run([&] { route.second([seen] { seen.send(is_fiber_on_own_thread()).value(); }); });
      EXPECT_EQ(seen.recv().value(), is_set) << route.first;
    }
    weft::runtime other({.workers = 1, .thread_per_fiber = !is_set});
    EXPECT_EQ(other.run([&] { return pool.spawn(is_fiber_on_own_thread).get(); }), is_set);
  }
}

TEST(thread_per_fiber, keeps_the_thread_locals_of_fibers_apart) {
  constexpr int count = 20;
  static thread_local int request = 0;
  weft::runtime pool({.workers = 1, .thread_per_fiber = true});
  weft::wait_group all_have_set_it(count);
  fan_out(pool, count, [&](int id) {
    request = id;
    all_have_set_it.done(), all_have_set_it.wait();
    EXPECT_EQ(request, id);
  });
}

TEST(thread_per_fiber, leaves_a_simulation_on_its_one_thread) {
  setenv("WEFT_THREAD_PER_FIBER", "on", 1);
  weft::simulate(1, [] { EXPECT_FALSE(is_fiber_on_own_thread() || weft::spawn(is_fiber_on_own_thread).get()); });
  unsetenv("WEFT_THREAD_PER_FIBER");
}

}  // namespace
