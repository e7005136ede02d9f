#include <future>

#include "tests/support/harness.hpp"
#include "tests/support/simulated.hpp"

namespace {

TEST(future, gives_the_value_once_it_is_set_also_after_an_interrupt) {
  in_simulations([] {
    const weft::promise<std::unique_ptr<int>> answer;
    auto later = answer.get_future();
    const std::function<void(weft::result<void>)> callback = [answer](auto) {
      answer.set_value(std::make_unique<int>(7));
    };
    weft::go_after(2s, callback);
    if (const weft::deadline limit(1s); true) {
      EXPECT_EQ(later.get().error(), timed_out);
    }
    EXPECT_EQ(weft::select(on_done(later), weft::on_timeout(1h)).value(), 0U);
    EXPECT_EQ(*later.get().value(), 7);
    EXPECT_FALSE(later.valid());
    EXPECT_THROW(answer.set_error(weft::errc::closed), std::future_error);
    EXPECT_THROW(static_cast<void>(answer.get_future()), std::future_error);
  });
}

TEST(future, fails_with_the_error_or_when_the_last_promise_is_dropped) {
  const weft::promise<int> refusing;
  EXPECT_THROW(refusing.set_error(std::error_code()), std::invalid_argument);
  refusing.set_error(std::errc::io_error);
  EXPECT_EQ(refusing.get_future().get().error(), std::errc::io_error);

  std::vector<weft::promise<>> copies(2, weft::promise<>());
  auto later = copies[0].get_future();
  copies.pop_back();
  EXPECT_FALSE(later.done());
  copies.pop_back();
  EXPECT_EQ(later.get().error(), std::future_errc::broken_promise);
}

TEST(wait_interruptibly, holds_the_lock_again_and_passes_over_a_waiter_that_has_left) {
  in_simulations([] {
    weft::mutex lock;
    weft::condition_variable changed;
    bool is_ready = false;
    auto wait = [&](auto patience) {
      const weft::deadline limit(patience);
      std::unique_lock guard(lock);
      const auto outcome = changed.wait_interruptibly(guard, [&] { return is_ready; });
      EXPECT_TRUE(guard.owns_lock());
      return outcome;
    };
    auto hasty = weft::spawn(wait, 1s), patient = weft::spawn(wait, 10s);
    EXPECT_EQ(hasty.get().error(), timed_out);
    is_ready = true;
    changed.notify_one();
    EXPECT_TRUE(patient.get());
  });
}

TEST(result, chains_values_and_passes_failures_on) {
  using weft::result;
  auto half = [](int even) { return even % 2 ? result<int>(std::errc::invalid_argument) : even / 2; };
  EXPECT_EQ(half(8).and_then(half).transform([](int n) { return std::to_string(n); }).value(), "2");
  EXPECT_EQ(half(6).and_then(half).transform([](int) { ADD_FAILURE(); }).error(), std::errc::invalid_argument);
  EXPECT_EQ(
      *result<void>().transform([] { return std::make_unique<int>(1); }).transform([](auto moved) { return *moved; }),
      1);
  EXPECT_FALSE(result<void>(weft::errc::closed).transform([] { return std::error_code(); }));
  EXPECT_FALSE(result<int>(std::error_code()).transform([](int) {}));
}

}  // namespace
