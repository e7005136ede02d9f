// An owner pushes and pops while two thieves steal, from it and from each other. The ring is small, so it fills and
// wraps. Each item must be taken exactly once, by someone who sees what was written before it was pushed.
#include "runtime/src/queues/ring.hpp"
#include "tests/model/model.hpp"

namespace {

using queue = weft::detail::ring<int, 4>;
constexpr int items = 7;

struct model : weft::detail::scene<3> {
  std::array<queue, 3> queues;
  std::array<rl::var<int>, items + 1> takes;

  bool take_one(unsigned self) {
    const int item = queues[self].pop();
    if (item != 0) takes[item](RL_INFO) += 1;
    return item != 0;
  }

  void thread(unsigned self) override {
    if (self == 0) {
      for (int item = 1; item <= items; ++item) {
        takes[item](RL_INFO) = 0;
        while (!queues[0].push(item)) take_one(0);
      }
    } else {
      queues[self].steal_from(queues[0], 4);
      take_one(self);
      queues[self].steal_from(queues[3 - self], 4);
      queues[self].steal_from(queues[0], 4);
    }
    while (take_one(self)) continue;
  }

  void after() override {
    for (int item = 1; item <= items; ++item) RL_ASSERT(takes[item](RL_INFO) == 1);
  }
};

}  // namespace

int main() { return weft::detail::check<model>(200'000); }
