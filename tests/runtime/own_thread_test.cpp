#include <set>
#include <weft/simulate.hpp>

#include "tests/support/dumps.hpp"
#include "tests/support/sockets.hpp"

namespace {

constexpr weft::fiber_options alone{.own_thread = true};

AT_EACH_WORKER_COUNT(own_thread);

TEST_P(own_thread, is_shared_with_no_other_fiber_however_many_there_are) {
  static thread_local int mark = -1;
  constexpr int count = 50;
  weft::wait_group all_have_marked(count);
  pool->run([&] {
    weft::task_group all;
    for (int id = 0; id < count; ++id)
      all.go(alone, [&, id] {
        const pid_t thread = gettid();
        mark = id;
        all_have_marked.done(), all_have_marked.wait(), this_fiber::yield();
        EXPECT_EQ(std::pair(mark, gettid()), std::pair(id, thread));
      });
    all.wait();
    EXPECT_EQ(mark, -1);
  });
  EXPECT_EQ(pool->stats().own_threads, count);
  EXPECT_EQ(pool->stats().live_fibers, 0);
}

TEST_P(own_thread, is_a_fiber_of_its_runtime_with_a_name_locals_and_children) {
  weft::fiber_local<std::shared_ptr<int>> local;
  const auto value = std::make_shared<int>();
  auto parent = pool->spawn({.name = "loner", .priority = weft::priority::high, .own_thread = true}, [&] {
    *local = value;
    EXPECT_NE(this_fiber::id(), 0);
    EXPECT_EQ(this_fiber::name(), "loner");
    EXPECT_EQ(&weft::current_runtime(), &*pool);
    EXPECT_EQ(pool->stats().live_fibers, 1);
    EXPECT_NE(weft::run(gettid), gettid());
    EXPECT_EQ(weft::run(this_fiber::get_priority), weft::priority::high);
    EXPECT_EQ(weft::generator<int>([](auto& yield) { yield(7); }).resume(), 7);
    throw std::runtime_error("thrown");
  });
  EXPECT_THROW(parent.get(), std::runtime_error);
  EXPECT_EQ(value.use_count(), 1);
}

TEST_P(own_thread, is_interrupted_by_its_deadline_its_cancel_and_the_end_of_its_runtime) {
  connection link;
  std::array<char, 1> byte{};
  auto wait_for_ever = [&] { return link.near.read(byte).error(); };
  pool->run([&] {
    const weft::deadline limit(1ms);
    EXPECT_EQ(weft::spawn(alone, wait_for_ever).get(), timed_out);
  });
  auto cancelled = spawn_parked(*pool, wait_for_ever, alone);
  cancelled.cancel();
  EXPECT_EQ(cancelled.get(), canceled);

  std::error_code at_end;
  pool->go(alone, [&] { at_end = wait_for_ever(); });
  pool.reset();
  EXPECT_EQ(at_end, canceled);
}

TEST(own_threads, are_reused_afresh_and_end_when_idle_or_with_their_runtime) {
  std::optional<weft::runtime> pool(std::in_place, weft::options{.workers = 1});
  std::set<pid_t> threads;
  std::set<std::uint64_t> ids;
  static std::atomic<std::size_t> ended = 0;
  for (int turn = 0; turn < 100; ++turn) {
    auto one = pool->spawn(alone, [&] {
      static thread_local const std::shared_ptr<void> at_end(nullptr, [](void*) { ++ended; });
      EXPECT_TRUE(this_fiber::name().empty() && errno == 0);
      this_fiber::set_name("used"), errno = EDOM;
      threads.insert(gettid()), ids.insert(this_fiber::id());
    });
    one.get(), std::this_thread::sleep_for(100us);
  }
  EXPECT_EQ(ids.size(), 100);
  EXPECT_LT(threads.size(), 50);
  pool.emplace(weft::options{.workers = 1, .blocking_idle_time = 1ms});
  EXPECT_EQ(ended, threads.size());
  pool->spawn(alone, [] {}).get();
  spin_until([&] { return pool->stats().own_threads == 0; });
}

TEST(own_threads, have_at_least_the_stack_that_is_asked_for) {
  weft::runtime pool;
  for (const std::size_t size : {16 << 10, 64 << 20, 1 << 20})
    EXPECT_GT(pool.spawn({.stack_size = size, .own_thread = true}, this_fiber::stack_left).get(), size / 10 * 9);
}

TEST(own_threads, show_in_a_dump_with_their_waits) {
  weft::runtime pool({.workers = 1});
  weft::mutex lock;
  std::atomic<bool> is_over = false, is_spinning = false;
  const auto holder = pool.spawn({.name = "holder", .own_thread = true}, [&] {
    holding(lock), is_spinning = true, spin_until([&] { return is_over.load(); });
  });
  spin_until([&] { return is_spinning.load(); });
  const auto locker = spawn_parked(pool, [&] { holding(lock); }, {.name = "locker", .own_thread = true});
  std::string text;
  while (text.find("1 running, 0 runnable, 1 parked, 0 not started") == std::string::npos) text = dump_of(pool);
  is_over = true;
  EXPECT_THAT(text, HasSubstr(R"("holder": running on its own thread)"));
  EXPECT_THAT(text, testing::ContainsRegex(R"("locker": on its own thread, waiting in mutex lock .*"holder"\))"));
}

TEST(own_threads, are_ordinary_fibers_in_a_simulation) {
  weft::simulate(1, [] {
    const auto start = weft::clock::now();
    EXPECT_EQ(weft::spawn(alone, [] { return this_fiber::sleep_for(1h), gettid(); }).get(), gettid());
    EXPECT_EQ(weft::clock::now() - start, 1h);
  });
}

#ifndef WEFT_SANITIZED  // it dies when it can't map memory, and has its own handler for an overflow
TEST(own_threads, throw_when_none_can_be_started_and_lose_nothing) {
  weft::runtime pool({.workers = 1});
  weft::task_group all(pool);
  {
    const scoped_limit tight(RLIMIT_AS, status_bytes("VmSize") + (1 << 20));
    EXPECT_THROW(all.go(alone, [] {}), std::system_error);
  }
  all.wait();
  EXPECT_EQ(pool.stats().live_fibers + pool.stats().own_threads, 0);
}

[[gnu::noinline]] int recurse_for_ever(int depth) {
  const volatile int kept = depth < 0 ? 0 : recurse_for_ever(depth + 1);
  return kept;
}

TEST(own_threads, name_the_fiber_that_overflows) {
  EXPECT_DEATH(weft::runtime().spawn({.name = "deep", .own_thread = true}, recurse_for_ever, 0).get(),
               "stack overflow in fiber [0-9]+ \"deep\"");
}
#endif

}  // namespace
