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

}  // namespace
