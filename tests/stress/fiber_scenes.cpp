// Starting, ending and cancelling fibers, and the state that goes with them.
#include <stop_token>
#include <thread>

#include "tests/stress/scene.hpp"

namespace {

struct planted {};

weft::priority any_priority(stage& own) { return static_cast<weft::priority>(own.random.below(3)); }

int count_leaves(stage own, int depth) {
  own.loiter();
  if (depth == 0) return 1;
  std::array<weft::task<int>, 3> children;
  for (weft::task<int>& child : children) {
    const weft::fiber_options how{.name = own.random.one_in(4) ? "a name too long for a string to hold in itself" : "",
                                  .stack_size = own.random.one_in(8) ? 512U << 10 : 0,
                                  .child_first = own.random.one_in(2),
                                  .priority = own.random.one_in(4) ? std::optional(any_priority(own)) : std::nullopt};
    child = insist([&] { return own.home.spawn(how, count_leaves, own.for_one_party(), depth - 1); });
  }
  return children[0].get() + children[1].get() + children[2].get();
}

void spawn_tree(stage& here) { require(count_leaves(here.for_one_party(), 3) == 27, "a task's value was lost"); }

// More than a ring holds, and all parked at once.
void crowd(stage& here) {
  const int size = here.random.below(here.random.one_in(4) ? 400 : 40);
  std::atomic<int> passed = 0;
  weft::event gate;
  here.play(1, [&](stage& own, int) {
    weft::wait_group members;
    for (int count = 0; count < size; ++count) insist([&] { members.go([&] { passed += gate.wait().has_value(); }); });
    own.loiter();
    gate.set();
    members.wait();
  });
  require(passed == size, "a fiber of a crowd was lost");
}

void failing_group(stage& here) {
  constexpr int size = 6;
  std::atomic<int> cancelled = 0;
  weft::task_group group = insist([&] { return weft::task_group(here.home); });
  const int thrower = here.random.below(size);
  for (int index = 0; index < size; ++index)
    insist([&] {
      group.go([&, index] {
        if (index == thrower) throw planted();
        cancelled += weft::this_fiber::sleep_for(1h).error() == std::errc::operation_canceled;
      });
    });
  try {
    group.wait();
  } catch (const planted&) {
    return require(cancelled == size - 1, "a child outlived its group's failure");
  }
  fail("a group's exception was lost");
}

// A send, a cancel and a deadline race for one receiver. The value is received, or it stays.
void cancel_against_send(stage& here) {
  const auto numbers = insist([] { return weft::channel<int>(1); });
  const auto patience = here.random.one_in(2) ? here.moment() : 1h;
  const bool wants_token = here.random.one_in(2);
  std::stop_token token;
  auto receiver = insist([&] {
    return here.home.spawn([&] {
      if (wants_token) token = insist(weft::this_fiber::stop_token);
      const weft::deadline limit(patience);
      return numbers.recv();
    });
  });
  here.play(2, [&](stage& own, int index) {
    own.loiter();
    index == 0 ? receiver.cancel() : insist([&] { numbers.send(7).value(); });
  });
  const weft::result<int> received = receiver.get();
  require(received.value_or(0) + numbers.try_recv().value_or(0) == 7, "a cancel lost a value, or doubled it");
  require(!wants_token || received.error() != std::errc::operation_canceled || token.stop_requested(),
          "a cancel missed a stop token");
}

void deadline_brought_forward(stage& here) {
  weft::deadline limit(1h);
  auto child = insist([&] { return here.home.spawn([] { return weft::this_fiber::sleep_for(2h); }); });
  here.play(2, [&](stage& own, int) { own.loiter(), limit.reset(own.moment()); });
  const weft::shield from_the_deadline;
  require(child.get().error() == std::errc::timed_out, "a child missed its parent's deadline");
}

void own_state(stage& here) {
  static weft::fiber_local<int> mine;
  here.play(4, [&](stage& own, int index) {
    insist([&] { *mine = index; });
    auto evens = insist([&] {
      return weft::generator<int>([&](auto& yield) {
        for (int n = 0;; n += 2) own.loiter(), yield(n);
      });
    });
    for (int step = 0; step < 4; ++step) {
      require(insist([&] { return weft::blocking([=] { return step; }); }) == step, "a blocking call's value was lost");
      const weft::pin in_place;
      const pid_t thread = gettid();
      errno = index + 1;
      weft::this_fiber::sleep_for(own.moment());
      require(errno == index + 1 && *mine == index && gettid() == thread, "a fiber's own state changed");
    }
    for (int step = 0; step < 4; ++step)
      require(insist([&] { return evens.resume(); }) == 2 * step, "a generator skipped");
  });
}

// Fibers block more threads than there are workers, so spares come and go under the other scenes. Each then waits in a
// way that ties it to the thread that it was on.
void stuck_workers(stage& here) {
  std::atomic<int> woke = 0;
  const int count = 1 + here.random.below(20);
  weft::task_group all = insist([&] { return weft::task_group(here.home); });
  for (int index = 0; index < count; ++index)
    insist([&] {
      all.go([&, own = here.for_one_party()]() mutable {
        {
          const weft::unhooked so_that_it_blocks;
          std::this_thread::sleep_for(own.random.up_to(8ms));
        }
        weft::this_fiber::set_priority(any_priority(own));
        std::optional<weft::pin> in_place;
        if (own.random.one_in(2)) in_place.emplace();
        const pid_t thread = gettid();
        woke += weft::this_fiber::sleep_for(own.random.up_to(40ms)) && (!in_place || gettid() == thread);
      });
    });
  all.wait();
  require(woke == count, "a fiber was lost, or left the thread that it was pinned to");
}

// Its destructor cancels fibers that a waker on another runtime may be waking just then.
void short_lived_runtime(stage& here) {
  const auto numbers = insist([] { return weft::channel<int>(); });
  std::atomic<int> sent = 0, received = 0;
  here.play(2, [&](stage& own, int index) {
    if (index == 0) {
      while (numbers.send(1)) ++sent;
      return;
    }
    {
      weft::runtime brief = insist([] { return weft::runtime({.workers = 3}); });
      for (int count = 0; count < 3; ++count)
        insist([&] {
          brief.go([&] {
            while (numbers.recv()) ++received;
          });
        });
      weft::this_fiber::sleep_for(own.moment());
    }
    numbers.close();
  });
  require(sent == received, "the end of a runtime lost a value");
}

}  // namespace

std::span<const scene> fiber_scenes() {
  static constexpr scene all[] = {{"spawn tree", spawn_tree},
                                  {"crowd", crowd},
                                  {"failing group", failing_group},
                                  {"cancel against send", cancel_against_send},
                                  {"deadline brought forward", deadline_brought_forward},
                                  {"own state", own_state},
                                  {"stuck workers", stuck_workers},
                                  {"short-lived runtime", short_lived_runtime}};
  return all;
}
