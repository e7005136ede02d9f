#include "tests/support/harness.hpp"
#include "tests/support/simulated.hpp"

namespace {

TEST(broadcast, tells_a_slow_subscriber_once_and_holds_nobody_up) {
  in_simulations([] {
    const weft::broadcast<int> news(3);
    news.send(-1);
    auto slow = news.subscribe();
    auto quick = weft::spawn([feed = news.subscribe()]() mutable {
      int sum = 0;
      while (weft::select(on_recv(feed, [&](weft::result<int> next) { sum += next.value_or(1000); })) && sum < 1000)
        continue;
      return sum;
    });
    for (int value = 1; value <= 10; ++value) news.send(value), this_fiber::sleep_for(1s);
    news.close();
    EXPECT_EQ(news.send(11).error(), weft::errc::closed);
    EXPECT_EQ(quick.get(), 1055);
    EXPECT_EQ(slow.recv().error(), weft::broadcast_errc::lagged);
    for (const int kept : {8, 9, 10}) EXPECT_EQ(slow.recv().value(), kept);
    EXPECT_EQ(slow.recv().error(), weft::errc::closed);
  });
}

TEST(broadcast, keeps_a_value_only_while_somebody_has_yet_to_receive_it) {
  const auto value = std::make_shared<int>();
  std::optional<weft::broadcast<std::shared_ptr<int>>> news(8);
  auto first = news->subscribe(), second = news->subscribe();
  EXPECT_EQ(first.try_recv().error(), weft::errc::would_block);
  for (int count = 0; count < 20; ++count) news->send(value);
  EXPECT_EQ(value.use_count(), 9);
  second = news->subscribe();
  EXPECT_EQ(news->subscribers(), 2U);
  news.reset();
  while (first.recv().error() != weft::errc::closed) continue;
  EXPECT_EQ(value.use_count(), 1);
  for (const int bad : {0, -1})
    EXPECT_THAT([&] { return weft::broadcast<int>(static_cast<std::size_t>(bad)); },
                testing::ThrowsMessage<std::invalid_argument>(HasSubstr("capacity of " + std::to_string(bad))));
}

TEST(broadcast, keeps_and_gives_what_a_plain_list_of_positions_would) {
  dice random(0);
  for (const int capacity : {1, 2, 7}) {
    const weft::broadcast<std::shared_ptr<int>> news(capacity);
    struct listener {
      weft::subscription<std::shared_ptr<int>> feed;
      int next;
    };
    std::array<listener, 3> listeners{{{news.subscribe(), 0}, {news.subscribe(), 0}, {news.subscribe(), 0}}};
    std::vector<std::weak_ptr<int>> sent;
    for (int step = 0; step < 2000; ++step) {
      const int count = static_cast<int>(sent.size());
      listener& one = listeners[random.one_in(3) ? 0 : random.one_in(2) ? 1 : 2];
      if (random.one_in(4)) {
        auto value = std::make_shared<int>(count);
        sent.push_back(value), news.send(std::move(value));
      } else if (random.one_in(10)) {
        one = {news.subscribe(), count};
      } else if (const auto got = one.feed.try_recv(); one.next < count - capacity) {
        ASSERT_EQ(got.error(), weft::broadcast_errc::lagged);
        one.next = count - capacity;
      } else {
        ASSERT_EQ(got ? **got : -1, one.next < count ? one.next++ : -1);
      }
      const int oldest = std::ranges::min_element(listeners, {}, &listener::next)->next;
      ASSERT_EQ(std::ranges::count_if(sent, [](const auto& each) { return !each.expired(); }),
                std::min(static_cast<int>(sent.size()) - oldest, capacity));
    }
  }
}

// A walk through each backlog would take 10^11 steps, and so a failure is a hang.
TEST(broadcast, drops_a_subscriber_without_walking_its_backlog) {
  const int many = scaled(320'000);
  const auto value = std::make_shared<int>();
  const weft::broadcast<std::shared_ptr<int>> news(many);
  std::vector<weft::subscription<std::shared_ptr<int>>> stalled(many);
  for (auto& each : stalled) each = news.subscribe();
  for (int i = 0; i < many; ++i) news.send(value);
  stalled.resize(1);
  EXPECT_EQ(value.use_count(), many + 1);
  stalled.clear();
  EXPECT_EQ(value.use_count(), 1);
}

AT_EACH_WORKER_COUNT(broadcasts);

TEST_P(broadcasts, skip_values_only_where_they_say_so) {
  const weft::broadcast<std::string> news(16);
  const int last = scaled(50'000);
  weft::task_group listeners(*pool);
  for (int count = 0; count < 8; ++count)
    listeners.go([&, feed = news.subscribe()]() mutable {
      int before = 0;
      bool has_lagged = false;
      for (weft::result<std::string> next; (next = feed.recv()).error() != weft::errc::closed; has_lagged = !next) {
        if (!next) continue;
        const int step = std::stoi(*next) - before;
        before += step;
        ASSERT_TRUE(has_lagged ? step > 1 : step == 1) << step;
      }
      EXPECT_EQ(before, last);
    });
  for (int value = 1; value <= last; ++value) news.send(std::to_string(value));
  news.close();
  listeners.wait();
}

TEST(broadcast, gives_a_value_again_if_copying_it_threw) {
  struct fragile {
    fragile(int given, const std::atomic<bool>& fails) : value(given), must_fail(&fails) {}
    fragile(fragile&&) = default;
    fragile(const fragile& other) : value(other.value), must_fail(other.must_fail) {
      if (*must_fail) throw std::bad_alloc();
    }

    int value;
    const std::atomic<bool>* must_fail;
  };
  std::atomic<bool> must_fail = false;
  const weft::broadcast<fragile> news(4);
  auto feed = news.subscribe();
  news.send({1, must_fail});
  must_fail = true;
  EXPECT_THROW(static_cast<void>(feed.try_recv()), std::bad_alloc);
  EXPECT_THROW(static_cast<void>(feed.recv()), std::bad_alloc);
  EXPECT_THROW(weft::select(on_recv(feed)), std::bad_alloc);
  must_fail = false;
  EXPECT_EQ(feed.recv()->value, 1);
  EXPECT_EQ(feed.try_recv().error(), weft::errc::would_block);
}

// The destructor of a value runs outside the lock, so here it stands for another fiber that comes in just then.
TEST(a_dropped_subscription, leaves_no_value_behind_that_another_received_meanwhile) {
  const weft::broadcast<std::shared_ptr<void>> news(8);
  std::optional lagging(news.subscribe());
  auto prompt = news.subscribe();
  const auto later = std::make_shared<int>();
  const auto comes_in = [&](void* /*none*/) { EXPECT_TRUE(news.send(later) && prompt.recv()); };
  EXPECT_TRUE(news.send(std::shared_ptr<void>(nullptr, comes_in)) && news.send(nullptr));
  EXPECT_TRUE(prompt.recv());
  EXPECT_TRUE(prompt.recv());
  lagging.reset();
  EXPECT_EQ(later.use_count(), 1);
}

}  // namespace
