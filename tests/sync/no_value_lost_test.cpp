// Unique move-only values go through a channel while both sides time out and are cancelled.
#include "tests/support/harness.hpp"

namespace {

using parcel = std::unique_ptr<int>;

class exchange {
 public:
  exchange(std::size_t capacity, int count) : line_(capacity), receipts_(count) {}

  /// Each returns false when there is nothing more to do, and true if it was cancelled.
  bool send(parcel& held, dice& random) {
    for (;;) {
      if (!held) held = std::make_unique<int>(next_++);
      if (*held >= std::ssize(receipts_)) return false;
      const weft::deadline limit(random.up_to(20us));
      const weft::result<void> sent = random.one_in(2) ? line_.send(std::move(held)) : send_by_select(held);
      EXPECT_NE(sent.has_value(), held != nullptr);
      if (sent.error() == canceled) return true;
    }
  }

  bool receive(dice& random) {
    for (;;) {
      const weft::deadline limit(random.up_to(20us));
      const weft::result<parcel> got = random.one_in(2) ? line_.recv() : receive_by_select();
      if (got) ++receipts_[**got];
      if (!got && got.error() != timed_out) return got.error() == canceled;
    }
  }

  void close() { line_.close(); }
  bool each_arrived_once() const {
    return std::ranges::all_of(receipts_, [](const auto& count) { return count == 1; });
  }

 private:
  weft::result<void> send_by_select(parcel& held) {
    return weft::select(on_recv(silent_), on_send(line_, std::move(held))).error();
  }

  weft::result<parcel> receive_by_select() {
    weft::result<parcel> got;
    const auto chosen = weft::select(on_recv(line_, [&](auto value) { got = std::move(value); }), on_recv(silent_));
    return chosen ? std::move(got) : chosen.error();
  }

  weft::channel<parcel> line_, silent_;
  std::atomic<int> next_ = 0;
  std::vector<std::atomic<int>> receipts_;
};

/// Runs `attempt` in one task after another, cancelling each soon after it starts, until it returns false.
template <class Attempt>
void under_cancels(int stream, Attempt attempt) {
  dice random(stream), patience(stream + 100);
  for (bool again = true; again;) {
    auto running = weft::spawn([&] { return attempt(random); });
    this_fiber::sleep_for(patience.up_to(200us));
    running.cancel();
    again = running.get();
  }
}

AT_EACH_WORKER_COUNT(interrupted_transfers);

TEST_P(interrupted_transfers, neither_lose_nor_double_a_value) {
  for (const std::size_t capacity : {0, 1, 64}) {
    exchange values(capacity, scaled(1'000'000) / 3);
    weft::wait_group senders(4);
    std::jthread sending_thread([&] {
      dice random(-1);
      parcel held;
      values.send(held, random);
      senders.done();
      senders.wait();
      values.close();
    });
    std::jthread receiving_thread([&] {
      dice random(-2);
      values.receive(random);
    });
    fan_out(*pool, 6, [&](int self) {
      if (self >= 3) return under_cancels(self, [&](dice& random) { return values.receive(random); });
      parcel held;
      under_cancels(self, [&](dice& random) { return values.send(held, random); });
      senders.done();
    });
    sending_thread.join(), receiving_thread.join();
    EXPECT_TRUE(values.each_arrived_once()) << "capacity " << capacity;
  }
}

}  // namespace
