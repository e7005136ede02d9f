// Ways to give fibers a thread each, or to make them share one.
#pragma once

#include <semaphore.h>

#include <functional>

#include "tests/support/harness.hpp"

/// Runs body(0) to body(count - 1), each on a fiber with `own_thread`, and waits for them.
inline void on_own_threads(int count, const std::function<void(int)>& body) {
  weft::runtime pool({.workers = 2});
  weft::task_group all(pool);
  for (int id = 0; id < count; ++id) all.go({.own_thread = true}, [&body, id] { body(id); });
  all.wait();
}

enum class threads { shared, own };
using pause_function = std::function<void()>;

/// One fiber runs `first(pause)`, where `pause` waits in a hooked call. Gives what `second()` gives on another
/// meanwhile.
template <class Second>
auto during_pause(threads kind, const std::function<void(const pause_function&)>& first, Second second) {
  weft::runtime pool({.workers = 1, .spare_workers = 0});
  const weft::fiber_options how{.own_thread = kind == threads::own};
  weft::event has_paused;
  sem_t may_go_on;
  sem_init(&may_go_on, 0, 0);
  auto paused = pool.spawn(how, [&] { first([&] { has_paused.set(), sem_wait(&may_go_on); }); });
  has_paused.wait().value();
  auto seen = pool.spawn(how, second).get();
  sem_post(&may_go_on);
  paused.get();
  sem_destroy(&may_go_on);
  return seen;
}

/// Runs call(0) to call(count - 1) on the workers, past their deadlines. No fiber may begin on a thread where another's
/// call is under way.
inline void expect_to_keep_the_thread(int count, const std::function<void(int)>& call) {
  static thread_local int calls_under_way = 0;
  weft::runtime pool({.workers = 2});
  fan_out(pool, count, [&](int id) {
    const weft::pin here;
    const weft::deadline passed(0s);
    EXPECT_EQ(++calls_under_way, 1);
    call(id);
    --calls_under_way;
  });
  EXPECT_GT(pool.stats().blocked_calls, 0);
}
