#include "tests/support/harness.hpp"
#include "tests/support/simulated.hpp"

namespace {

weft::result<void> sleep_long() { return this_fiber::sleep_for(1h); }

TEST(error_group, gives_the_first_failure_which_cancels_the_rest) {
  in_simulations([] {
    const auto start = weft::clock::now();
    weft::error_group group;
    group.go(sleep_long);
    group.go([] { return sleep_long().value(), weft::result<void>(); });
    group.go(
        [](auto delay) {
          return this_fiber::sleep_for(delay).and_then([] { return weft::result<void>(std::errc::io_error); });
        },
        1s);
    EXPECT_EQ(group.wait().error(), std::errc::io_error);
    EXPECT_EQ(weft::clock::now() - start, 1s);
  });
}

TEST(error_group, rethrows_and_passes_an_interrupt_on) {
  in_simulations([] {
    weft::error_group throwing, waiting;
    throwing.go(sleep_long);
    throwing.go([]() -> weft::result<void> { throw std::range_error("thrown"); });
    EXPECT_THROW(static_cast<void>(throwing.wait()), std::range_error);

    std::error_code seen;
    waiting.go([&] { return seen = sleep_long().error(), weft::result<void>(); });
    const weft::deadline limit(1s);
    EXPECT_EQ(waiting.wait().error(), timed_out);
    EXPECT_EQ(seen, timed_out);
  });
}

TEST(error_group, runs_no_more_than_its_limit) {
  in_simulations([] {
    int running = 0, most = 0, ended = 0;
    weft::error_group group(3);
    for (int count = 0; count < 10; ++count)
      group.go([&] {
        most = std::max(most, ++running);
        return this_fiber::sleep_for(1s).transform([&] { --running, ++ended; });
      });
    EXPECT_TRUE(group.wait());
    EXPECT_EQ(std::pair(most, ended), std::pair(3, 10));
  });
}

TEST(error_group, reports_a_child_that_an_interrupt_kept_from_starting) {
  in_simulations([] {
    weft::error_group group(1);
    group.go([] { return sleep_long(), weft::result<void>(); });
    if (const weft::deadline limit(1s); true)
      group.go([] {
        ADD_FAILURE();
        return weft::result<void>();
      });
    EXPECT_EQ(group.wait().error(), timed_out);
  });
  EXPECT_THAT([] { weft::error_group(0); }, testing::ThrowsMessage<std::invalid_argument>(HasSubstr("limit of 0")));
}

}  // namespace
