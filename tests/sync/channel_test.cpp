#include <numeric>

#include "tests/support/harness.hpp"

namespace {

using weft::errc;

AT_EACH_WORKER_COUNT(channel);

TEST_P(channel, without_capacity_makes_a_send_wait_for_a_receiver) {
  on_fiber_and_thread([&] {
    const weft::channel<int> line;
    EXPECT_EQ(line.try_send(1).error(), errc::would_block);
    auto sender = spawn_parked(*pool, [&] { return line.send(2); });
    EXPECT_EQ(line.size(), 0);
    EXPECT_EQ(line.try_recv().value(), 2);
    EXPECT_TRUE(sender.get());
    EXPECT_EQ(line.try_recv().error(), errc::would_block);
  });
}

TEST_P(channel, with_capacity_holds_that_many_and_then_makes_senders_wait) {
  const weft::channel<int> queue(2);
  EXPECT_TRUE(queue.send(1) && queue.send(2));
  EXPECT_EQ(queue.try_send(9).error(), errc::would_block);
  auto third = spawn_parked(*pool, [&] { return queue.send(3); });
  const std::jthread fourth = thread_parked([&] { queue.send(4); });
  EXPECT_EQ(queue.size(), 2);
  EXPECT_EQ(queue.capacity(), 2);
  for (int expected = 1; expected <= 4; ++expected) EXPECT_EQ(queue.recv().value(), expected);
}

TEST_P(channel, without_a_limit_takes_everything_and_gives_the_memory_back) {
  const int count = scaled(1'000'000);
  const weft::channel<int> queue(weft::unbounded);
  const long before = heap_in_use();
  for (int i = 0; i < count; ++i) ASSERT_TRUE(queue.try_send(i));
  for (int i = 0; i < count; ++i) ASSERT_EQ(queue.recv().value(), i);
  EXPECT_USAGE_LT(heap_in_use() - before, 64 << 10);
}

TEST_P(channel, serves_waiting_receivers_in_order) {
  const weft::channel<int> line;
  std::vector<weft::task<int>> receivers(5);
  for (auto& receiver : receivers) receiver = spawn_parked(*pool, [&] { return line.recv().value(); });
  for (int i = 0; i < 5; ++i) line.send(i);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(receivers[i].get(), i);
}

TEST_P(channel, once_closed_gives_what_is_buffered_and_refuses_the_rest) {
  const weft::channel<std::unique_ptr<int>> queue(1);
  queue.send(std::make_unique<int>(1));
  auto kept = std::make_unique<int>(2);
  auto sender = spawn_parked(*pool, [&] { return queue.send(std::move(kept)); });
  queue.close();
  queue.close();
  EXPECT_EQ(sender.get().error(), errc::closed);
  EXPECT_EQ(queue.try_send(std::move(kept)).error(), errc::closed);
  EXPECT_TRUE(kept);
  EXPECT_EQ(*queue.recv().value(), 1);
  EXPECT_EQ(queue.recv().error(), errc::closed);
  EXPECT_EQ(queue.try_recv().error(), errc::closed);
}

TEST_P(channel, wakes_every_receiver_when_it_is_closed) {
  const weft::channel<int> line;
  auto receive = [&] { EXPECT_EQ(line.recv().error(), errc::closed); };
  auto first = spawn_parked(*pool, receive), second = spawn_parked(*pool, receive);
  const std::jthread third = thread_parked(receive);
  line.close();
  first.get(), second.get();
}

TEST_P(channel, is_a_range_that_does_not_read_ahead) {
  on_fiber_and_thread([] {
    const weft::channel<std::unique_ptr<int>> queue(3);
    for (int i = 1; i <= 3; ++i) queue.send(std::make_unique<int>(i));
    for (auto value : queue)
      if (*value == 2) break;
    EXPECT_EQ(queue.size(), 1);
    int seen = 0;
    weft::deadline limit(1h);
    for (auto value : queue) seen += *value, limit.reset(1ms);
    EXPECT_EQ(seen, 3);
  });
}

TEST(channel_values, are_destroyed_with_the_last_handle) {
  const auto counted = std::make_shared<int>();
  {
    const weft::channel<std::shared_ptr<int>> queue(weft::unbounded);
    for (int i = 0; i < 1000; ++i) queue.send(counted);
    EXPECT_EQ(counted.use_count(), 1001);
  }
  EXPECT_EQ(counted.use_count(), 1);
}

TEST(channel_values, keep_their_order_as_the_buffer_swells_and_drains) {
  using block_of_four = std::array<std::size_t, 64>;
  dice random;
  for (const std::size_t capacity : {1UL, 3UL, 4UL, 5UL, 11UL, weft::unbounded}) {
    const weft::channel<block_of_four> queue(capacity);
    for (std::size_t sent = 0, received = 0; received < 2000;) {
      for (int more = random.below(14); more > 0 && sent - received < capacity; --more) queue.send({sent++});
      for (int fewer = random.below(14); fewer > 0 && received < sent; --fewer)
        ASSERT_EQ(queue.recv().value()[0], received++);
      ASSERT_EQ(queue.size(), sent - received);
    }
  }
}

TEST(channel_values, keep_their_alignment) {
  struct alignas(256) wide {
    wide() = default;
    wide(const wide& /*other*/) { EXPECT_EQ(reinterpret_cast<std::uintptr_t>(this) % 256, 0); }
  };
  const weft::channel<wide> queue(100);
  for (int i = 0; i < 100; ++i) EXPECT_TRUE(queue.send(wide()));
}

struct brittle {
  explicit brittle(const std::atomic<bool>& flag) : breaks(&flag) {}
  // NOLINTNEXTLINE(*-noexcept-move-*,bugprone-exception-escape)
  brittle(brittle&& other) : breaks(other.breaks) {
    if (*breaks) throw std::runtime_error("the move failed");
  }
  const std::atomic<bool>* breaks;
};

TEST_P(channel, loses_no_waiter_when_a_move_throws) {
  std::atomic<bool> breaks = true;
  const weft::channel<brittle> line;
  auto receiver = spawn_parked(*pool, [&] { return line.recv().has_value(); });
  EXPECT_THROW(static_cast<void>(line.try_send(brittle(breaks))), std::runtime_error);
  breaks = false;
  EXPECT_TRUE(line.send(brittle(breaks)));
  EXPECT_TRUE(receiver.get());
}

TEST_P(channel, keeps_each_senders_order) {
  constexpr int senders = 4;
  const int each = scaled(50'000);
  for (const std::size_t capacity : {0UL, 1UL, 7UL, weft::unbounded}) {
    const weft::channel<std::pair<int, int>> queue(capacity);
    fan_out(*pool, senders + 1, [&](int self) {
      if (self < senders) {
        for (int i = 0; i < each; ++i) queue.send({self, i});
        return;
      }
      std::array<int, senders> next{};
      for (int i = 0; i < senders * each; ++i) {
        const auto [sender, number] = queue.recv().value();
        ASSERT_EQ(number, next[sender]++);
      }
    });
  }
}

struct census {
  weft::mutex lock;
  long alive = 0;
};

/// Its destructor waits, also when it has been moved from.
struct registered {
  explicit registered(census& in) : with(&in) { ++std::atomic_ref(in.alive); }
  registered(registered&& other) noexcept : registered(*other.with) {}
  ~registered() {
    const std::lock_guard guard(with->lock);
    this_fiber::yield();
    --std::atomic_ref(with->alive);
  }

  census* with;
};

TEST_P(channel, destroys_each_element_once_and_lets_its_destructor_wait) {
  census all;
  for (const std::size_t capacity : {0, 1, 5, 1000}) {
    const weft::channel<registered> line(capacity);
    fan_out(*pool, 4, [&](int index) {
      auto ignore = [](const weft::result<registered>&) {};
      for (int count = 0; count < scaled(5000); ++count) {
        if (index < 2) line.send(registered(all)).value();
        if (index == 2) line.recv().value();
        if (index == 3) weft::select(weft::on_recv(line, ignore), weft::on_timeout(1h, [] {})).value();
      }
    });
    while (line.try_send(registered(all))) continue;
    EXPECT_EQ(line.try_recv().has_value(), capacity != 0);
  }
  EXPECT_EQ(all.alive, 0);
}

}  // namespace
