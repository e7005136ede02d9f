// All that a worker has to run, beside two thieves: the run-next slot, the parents, the ring, the spill list and the
// backlog. Each item must be taken exactly once, by someone who sees what was written before it was queued.
#include "tests/model/model.hpp"
// The source under test.
#include "runtime/src/queues/ready_queue.cpp"
#include "runtime/src/queues/spawn_backlog.cpp"

namespace weft::detail {
namespace {

struct item : runnable {
  item() : runnable(true) {}
  rl::var<int> takes;
  paused_parents::place place{*this};
};

template <class Model>
struct three_workers : scene<3> {
  std::array<ready_queue, 3> queues{ready_queue(true), ready_queue(true), ready_queue(true)};
  std::array<item, 6> items;

  bool take_one(unsigned self) {
    auto* taken = static_cast<item*>(queues[self].pop());
    if (taken) taken->takes(RL_INFO) += 1;
    return taken;
  }

  void thread(unsigned self) override {
    if (self == 0) {
      for (item& each : items) {
        each.takes(RL_INFO) = 0;
        Model::queue(queues[0], each);
        if (rl::rand(4) == 0) take_one(0);
      }
    } else {
      for (int visits = 0; visits < 2; ++visits) loiter(30), Model::steal(queues[self], queues[0]);
    }
    while (take_one(self)) continue;
  }

  void after() override {
    for (item& each : items) RL_ASSERT(each.takes(RL_INFO) == 1);
  }
};

struct spill : three_workers<spill> {
  static void queue(ready_queue& own, item& next) { rl::rand(3) == 0 ? own.push_spawned(next) : own.push(next); }
  static void steal(ready_queue& own, ready_queue& victim) { own.steal_queued(victim); }
};

struct run_next : three_workers<run_next> {
  static void queue(ready_queue& own, item& next) { own.push_next(next); }
  static void steal(ready_queue& own, ready_queue& victim) { own.steal_run_next(victim); }
};

struct parents : three_workers<parents> {
  static void queue(ready_queue& own, item& next) {
    rl::rand(4) == 0 ? own.push_next(next) : own.push_parent(next.place);
    if (rl::rand(8) == 0) own.admit_oldest();
  }
  static void steal(ready_queue& own, ready_queue& victim) {
    rl::rand(2) == 0 ? own.steal_queued(victim) : own.steal_run_next(victim);
  }
};

}  // namespace
}  // namespace weft::detail

int main() {
  using namespace weft::detail;
  return check<spill, run_next, parents>(50'000);
}
