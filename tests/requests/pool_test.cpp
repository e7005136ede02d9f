#include "tests/support/harness.hpp"
#include "tests/support/simulated.hpp"

namespace {

TEST(pool, reuses_what_came_back_and_replaces_what_was_discarded) {
  in_simulations([] {
    int made = 0;
    weft::pool numbers(2, [&] { return ++made; });
    auto first = numbers.acquire().value(), second = numbers.acquire().value();
    EXPECT_EQ(numbers.try_acquire().error(), weft::errc::would_block);
    auto waiter = weft::spawn([&] { return *numbers.acquire().value(); });
    this_fiber::sleep_for(1s);
    second = {};
    EXPECT_EQ(waiter.get(), 2);
    first.discard();
    first = numbers.acquire().value(), second = numbers.acquire().value();
    EXPECT_EQ(std::pair(*first, *second), std::pair(2, 3));
  });
}

TEST(pool, loses_no_place_when_making_fails_and_may_end_before_its_leases) {
  int attempts = 0;
  weft::pool<std::string>::lease kept;
  {
    weft::pool<std::string> texts(1, [&]() -> weft::result<std::string> {
      if (++attempts == 1) throw std::range_error("thrown");
      if (attempts == 2) return std::errc::connection_refused;
      return "made";
    });
    EXPECT_THROW(static_cast<void>(texts.acquire()), std::range_error);
    EXPECT_EQ(texts.acquire().error(), std::errc::connection_refused);
    kept = texts.acquire().value();
  }
  EXPECT_EQ(*kept, "made");
  EXPECT_THAT([] { weft::pool(0, [] { return 1; }); },
              testing::ThrowsMessage<std::invalid_argument>(HasSubstr("limit of 0")));
}

TEST(pool, destroys_its_objects_before_their_maker) {
  weft::pool users(1, [environment = std::make_shared<int>()] {
    return std::shared_ptr<void>(nullptr, [used = std::weak_ptr(environment)](void*) { EXPECT_FALSE(used.expired()); });
  });
  EXPECT_TRUE(users.acquire());
}

AT_EACH_WORKER_COUNT(pools);

TEST_P(pools, lose_no_lease_to_an_interrupt) {
  std::atomic<int> made = 0;
  weft::pool<std::atomic<int>> counters(3, [&] { return ++made, 0; });
  fan_out(*pool, 20, [&](int id) {
    dice random(id);
    for (int round = 0; round < scaled(500); ++round) {
      const weft::deadline limit(random.up_to(100us));
      const auto lease = counters.acquire();
      if (!lease) continue;
      EXPECT_EQ(++**lease, 1);
      this_fiber::sleep_for(random.up_to(50us));
      --**lease;
    }
  });
  EXPECT_EQ(counters.available(), 3);
  EXPECT_LE(made, 3);
}

}  // namespace
