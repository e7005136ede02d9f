#include <alloca.h>

#include <ranges>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

using numbers = weft::generator<int>;
static_assert(std::ranges::input_range<numbers>);

AT_EACH_WORKER_COUNT(generator);

void count_down(numbers::yielder& yield, int from) {
  if (from == 0) return;
  yield(from);
  count_down(yield, from - 1);
  yield(-from);
}

TEST_P(generator, yields_from_any_depth_and_only_when_asked) {
  on_fiber_and_thread([] {
    bool started = false;
    numbers values([&](auto& yield) { started = true, count_down(yield, 3); });
    EXPECT_FALSE(started);
    EXPECT_EQ(values.resume(), 3);
    numbers moved = std::move(values);
    std::vector<int> rest;
    for (const int value : moved) rest.push_back(value);
    EXPECT_THAT(rest, ElementsAre(2, 1, -1, -2, -3));
    EXPECT_EQ(moved.resume(), std::nullopt);
  });
}

TEST_P(generator, hands_out_move_only_values_and_rethrows) {
  weft::generator<std::unique_ptr<int>> values([](auto& yield) {
    yield(std::make_unique<int>(1));
    throw std::out_of_range("no more");
  });
  EXPECT_EQ(**values.resume(), 1);
  EXPECT_THROW(values.resume(), std::out_of_range);
  EXPECT_FALSE(values.resume());
}

TEST_P(generator, unwinds_its_stack_when_it_is_destroyed_even_if_that_waits) {
  on_fiber_and_thread([] {
    int unwound = 0;
    auto slowly = [](int* count) { this_fiber::sleep_for(1ms), ++*count; };
    auto body = [&](auto& yield) {
      const std::unique_ptr<int, decltype(slowly)> local(&unwound);
      for (;;) yield(1);
    };
    EXPECT_EQ(numbers(body).resume(), 1);
    EXPECT_EQ(unwound, 1);
    const numbers never_started(body);
  });
}

TEST_P(generator, waits_on_channels_and_sockets_as_part_of_its_caller) {
  fan_out(*pool, 20, [&](int) {
    connection link;
    const weft::channel<int> line;
    auto feeder = weft::spawn([&] {
      for (int i = 0; i < 50; ++i) line.send(i), link.far.write_all("x").value();
    });
    numbers inner([&, id = this_fiber::id()](auto& yield) {
      for (const int value : line) {
        std::array<char, 1> byte;
        EXPECT_TRUE(link.near.read(byte) && this_fiber::id() == id);
        yield(value);
      }
    });
    numbers outer([&](auto& yield) {
      for (const int value : inner) yield(2 * value);
    });
    for (int i = 0; i < 50; ++i) ASSERT_EQ(outer.resume(), 2 * i);
    const weft::deadline limit(1ms);
    EXPECT_EQ(outer.resume(), std::nullopt);
  });
}

TEST_P(generator, keeps_its_deadline_to_itself_as_it_passes_between_fibers_and_threads) {
  weft::generator<bool> limited([](auto& yield) {
    const weft::deadline own(0s);
    for (;;) yield(this_fiber::sleep_for(1h).error() == timed_out);
  });
  for (int round = 0; round < 3; ++round)
    on_fiber_and_thread([&] {
      const weft::deadline callers(1h);
      EXPECT_EQ(limited.resume(), true);
      EXPECT_GT(this_fiber::time_left(), 50min);
    });
}

TEST_P(generator, gives_its_children_the_deadline_of_the_resume_that_started_them) {
  weft::deadline* inner = nullptr;
  weft::generator<weft::task<std::error_code>> children([&](auto& yield) {
    weft::deadline own(2h);
    for (inner = &own;;) yield(pool->spawn([] { return this_fiber::sleep_for(1h).error(); }));
  });
  auto first = *children.resume();
  std::optional<weft::deadline> brief(std::in_place, 0s);
  auto second = *children.resume();
  brief.reset();
  auto third = *children.resume();
  EXPECT_EQ(second.get(), timed_out);
  await_full_idle(*pool);
  EXPECT_FALSE(first.done() || third.done());
  inner->reset(0s);
  EXPECT_THAT((std::array{first.get(), third.get()}), testing::Each(timed_out));
}

TEST_P(generator, keeps_the_exception_that_it_is_handling_to_itself) {
  on_fiber_and_thread([] {
    numbers handling([](auto& yield) {
      try {
        throw std::out_of_range("inner");
      } catch (...) {
        yield(1);
        this_fiber::yield();
        throw;
      }
    });
    handling.resume();
    EXPECT_FALSE(std::current_exception());
    try {
      throw std::logic_error("outer");
    } catch (const std::logic_error&) {
      EXPECT_THROW(handling.resume(), std::out_of_range);
      EXPECT_THAT([] { throw; }, testing::ThrowsMessage<std::logic_error>("outer"));
    }
  });
}

TEST_P(generator, has_a_stack_of_the_size_asked_for_and_may_outlive_the_runtime) {
  auto measure = [](auto& yield) {
    for (;;) yield(static_cast<int>(this_fiber::stack_left()));
  };
  numbers large = pool->run([&] {
    EXPECT_NEAR(*numbers(measure).resume(), 512 << 10, 8 << 10);
    numbers made({.stack_size = 4 << 20}, measure);
    made.resume();
    EXPECT_NEAR(this_fiber::stack_left(), 512 << 10, 8 << 10);
    return made;
  });
  pool.reset();
  EXPECT_NEAR(*large.resume(), 4 << 20, 8 << 10);
}

TEST(generator_misuse, names_an_overflow) {
  auto overflow = [] {
    numbers({.stack_size = 64 << 10}, [](auto& yield) {
      for (int i = 0; i < 1000; ++i) *static_cast<volatile char*>(alloca(1024)) = 1;
      yield(1);
    }).resume();
  };
  EXPECT_DEATH(overflow(), "stack overflow in a plain thread, whose stack is 64 KiB");
  EXPECT_DEATH(weft::run(overflow), "stack overflow in fiber [0-9]+, whose stack is 64 KiB");
}

TEST(generator_misuse, names_a_pin_or_a_yield_that_strays) {
  numbers pinned([](auto& yield) {
    const weft::pin here;
    yield(1);
  });
  EXPECT_DEATH((pinned.resume(), weft::run([&] { pinned.resume(); })), "holds a pin");
  numbers outer([](auto& yield) { numbers([&](auto&) { yield(1); }).resume(); });
  EXPECT_DEATH(outer.resume(), "from another fiber or generator");
}

TEST(generator_misuse, names_a_resume_from_inside_and_a_swallowed_unwind) {
  std::optional<numbers> self;
  self.emplace([&](auto&) { self->resume(); });
  EXPECT_DEATH(self->resume(), "resumed or destroyed while it was running");
  auto stubborn = [](auto& yield) {
    for (;;) try {
        yield(1);
      } catch (...) {  // NOLINT(bugprone-empty-catch)
      }
  };
  EXPECT_DEATH(numbers(stubborn).resume(), "rethrow from catch");
}

}  // namespace
