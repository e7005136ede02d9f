// Fibers and threads do random things to a few channels. Whatever happens, each value is received once or stays with
// its sender, and the values that one sender puts into one channel come out in order.
#include <map>

#include "tests/support/harness.hpp"

namespace {

constexpr int channels = 4, fibers = 5, threads = 2, actors = fibers + threads;

struct label {
  int sender, number;
  auto operator<=>(const label&) const = default;
};
using labelled = std::unique_ptr<label>;
using network = std::vector<weft::channel<labelled>>;

class actor {
 public:
  actor(const network& lines, int self, int stream) : lines_(lines), self_(self), random_(stream) {}

  void act(int steps) {
    for (; steps > 0; --steps) {
      if (!held_) held_ = std::make_unique<label>(self_, made_++);
      const weft::deadline limit(random_.up_to(100us));
      step(random_.below(channels), random_.below(channels));
    }
  }

  void drain() {
    for (int line = 0; line < channels; ++line)
      while (auto value = lines_[line].try_recv()) receive_from(line)(std::move(value));
  }

  std::map<label, int> sent, received;  // with the channel that each went through

 private:
  std::function<void(weft::result<labelled>)> receive_from(int line) {
    return [this, line](weft::result<labelled> value) {
      if (!value) return;
      const label got = **value;
      EXPECT_TRUE(received.emplace(got, line).second);
      EXPECT_LE(next_[line][got.sender], got.number) << "out of order";
      next_[line][got.sender] = got.number + 1;
    };
  }

  void step(int a, int b) {
    const label offered = *held_;
    auto send_to = [&](int line) {
      return [&, line](weft::result<void> outcome) {
        if (outcome) sent.emplace(offered, line);
      };
    };
    switch (random_.below(9)) {
      case 0:
        send_to(a)(lines_[a].send(std::move(held_)));
        break;
      case 1:
        send_to(a)(lines_[a].try_send(std::move(held_)));
        break;
      case 2:
        receive_from(a)(lines_[a].recv());
        break;
      case 3:
        receive_from(a)(lines_[a].try_recv());
        break;
      case 4:
        weft::select(on_send(lines_[a], std::move(held_), send_to(a)), on_recv(lines_[b], receive_from(b)));
        break;
      case 5:
        weft::select(on_send(lines_[a], std::move(held_), send_to(a)), on_send(lines_[b], std::move(held_), send_to(b)),
                     weft::on_timeout(random_.up_to(100us)));
        break;
      case 6:
        weft::select(on_recv(lines_[a], receive_from(a)), on_recv(lines_[b], receive_from(b)),
                     weft::only_if(random_.one_in(2), weft::otherwise()));
        break;
      case 7:
        weft::select(on_recv_any(lines_, [&](int line, auto value) { receive_from(line)(std::move(value)); }),
                     on_send_any(lines_, std::move(held_), [&](int line, auto outcome) { send_to(line)(outcome); }));
        break;
      default:
        if (random_.one_in(300)) lines_[a].close();
    }
    EXPECT_EQ(sent.contains(offered), held_ == nullptr) << "it is either sent or still here";
  }

  const network& lines_;
  int self_;
  dice random_;
  labelled held_;
  int made_ = 0;
  std::array<std::array<int, actors>, channels> next_{};
};

AT_EACH_WORKER_COUNT(random_traffic);

TEST_P(random_traffic, delivers_each_value_once_and_in_its_senders_order) {
  dice random;
  std::size_t delivered = 0;
  for (int round = 1; round <= std::max(scaled(40), 4); ++round) {
    network lines;
    while (lines.size() < channels)
      lines.emplace_back(std::array{0UL, 0UL, 1UL, 3UL, weft::unbounded}[random.below(5)]);
    std::vector<actor> cast;
    while (cast.size() < actors) cast.emplace_back(lines, cast.size(), round * actors + cast.size());
    {
      std::vector<std::jthread> on_threads;
      for (int i = fibers; i < actors; ++i) on_threads.emplace_back([&, i] { cast[i].act(400); });
      fan_out(*pool, fibers, [&](int i) {
        dice patience(-round * actors - i);
        for (int life = 0; life < 20; ++life) {
          auto living = weft::spawn([&] { cast[i].act(30); });
          weft::select(on_done(living), weft::on_timeout(patience.up_to(500us)));
        }
      });
    }
    cast[0].drain();

    std::map<label, int> sent, received;
    for (actor& each : cast) {
      sent.merge(each.sent), received.merge(each.received);
      ASSERT_TRUE(each.received.empty()) << "received twice";
    }
    ASSERT_TRUE(sent == received) << sent.size() << " sent, " << received.size() << " received";
    delivered += sent.size();
  }
  EXPECT_GT(delivered, 0);
}

}  // namespace
