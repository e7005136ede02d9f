#include "tests/support/harness.hpp"

namespace {

struct slow_clock {
  using duration = std::chrono::nanoseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<slow_clock>;
  [[maybe_unused]] static constexpr bool is_steady = false;
  static time_point now() { return time_point(std::chrono::steady_clock::now().time_since_epoch() / 3); }
};

/// It ticks once for each look, and a look takes as long as if the thread had been preempted.
struct sluggish_clock {
  using duration = std::chrono::nanoseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<sluggish_clock>;
  [[maybe_unused]] static constexpr bool is_steady = true;
  static time_point now() {
    const auto end = std::chrono::steady_clock::now() + 2ms;
    spin_until([&] { return std::chrono::steady_clock::now() >= end; });
    return time_point(duration(++ticks));
  }

  static inline std::atomic<rep> ticks = 0;
};

AT_EACH_WORKER_COUNT(a_slower_clock);

TEST_P(a_slower_clock, has_reached_its_time_when_any_wait_says_so) {
  weft::mutex taken, own;
  weft::shared_mutex shared;
  weft::condition_variable silent;
  const std::scoped_lock held(taken, shared);
  using moment = slow_clock::time_point;
  const std::function<void(moment)> waits[] = {
      [&](moment end) { EXPECT_TRUE(this_fiber::sleep_until(end)); },
      [&](moment end) { EXPECT_FALSE(taken.try_lock_until(end)); },
      [&](moment end) { EXPECT_FALSE(shared.try_lock_until(end)); },
      [&](moment end) { EXPECT_FALSE(shared.try_lock_shared_until(end)); },
      [&](moment end) { EXPECT_TRUE(weft::select(weft::on_timeout(end, [] {}))); },
      [&](moment end) {
        std::unique_lock guard(own);
        while (silent.wait_until(guard, end) != std::cv_status::timeout) continue;
      },
      [&](moment end) {
        std::unique_lock guard(own);
        EXPECT_FALSE(silent.wait_until(guard, end, [] { return false; }));
      }};
  fan_out(*pool, std::size(waits), [&](int index) {
    const moment end = slow_clock::now() + 10ms;
    waits[index](end);
    EXPECT_GE(slow_clock::now(), end) << index;
  });
}

TEST_P(a_slower_clock, has_reached_its_time_when_a_deadline_says_so) {
  on_fiber_and_thread([&] {
    const auto end = slow_clock::now() + 10ms;
    auto expect_in_time = [end](weft::result<void> waited) {
      EXPECT_EQ(waited.error(), timed_out);
      EXPECT_GE(slow_clock::now(), end);
    };
    auto sleep = [=] { expect_in_time(this_fiber::sleep_for(1h)); };
    weft::task<> outliving;
    if (const weft::deadline brief(end); true)
      outliving = pool->spawn([=] {
        const weft::deadline inner(1h);
        weft::run(sleep);
      });
    weft::deadline limit(1h);
    auto child = pool->spawn(sleep);
    limit.reset(end);
    sleep();
    EXPECT_TRUE(limit.expired());
    child.get(), outliving.get();
  });
}

TEST_P(a_slower_clock, has_reached_its_time_when_that_starts_a_dormant_job) {
  pool->run([] {
    auto [quiet, peer] = weft::unix_stream::pair().value();
    const auto end = slow_clock::now() + 10ms;
    auto expect_in_time = [end](auto&&...) { EXPECT_GE(slow_clock::now(), end); };
    weft::task_group group;
    group.go_after(end, expect_in_time);
    group.go_when_readable(std::move(quiet), end, expect_in_time);
    group.wait();
  });
}

TEST_P(a_slower_clock, has_reached_its_time_when_a_deadline_starts_a_dormant_child) {
  pool->run([] {
    const auto end = sluggish_clock::now() + 40ns;
    // While the outer one's clock is asked, the new estimate of the inner one passes.
    const weft::deadline outer(end), inner(end);
    weft::task_group group;
    group.go_after(1h, [&](weft::result<void> why) {
      EXPECT_EQ(why.error(), timed_out);
      EXPECT_GE(sluggish_clock::ticks, end.time_since_epoch().count());
    });
    const weft::shield patient;
    group.wait();
  });
}

}  // namespace
