// All that a worker has to run, beside two thieves: the run-next slot, the ring, the spill list and the backlog. Each
// item must be taken exactly once, by someone who sees what was written before it was queued.
#include "tests/model/model.hpp"
// The source under test.
#include "runtime/src/ready_queue.cpp"
#include "runtime/src/spawn_backlog.cpp"

namespace weft::detail {
namespace {

struct item : runnable {
  item() : runnable(true) {}
  rl::var<int> takes;
};

template <class Model>
struct three_workers : rl::test_suite<Model, 3> {
  std::array<stealable_work, 3> work;
  std::array<ready_queue, 3> queues{{{work[0], true}, {work[1], true}, {work[2], true}}};
  std::array<item, 6> items;

  bool take_one(unsigned self) {
    auto* taken = static_cast<item*>(queues[self].pop());
    if (taken) taken->takes(RL_INFO) += 1;
    return taken;
  }

  void thread(unsigned self) {
    if (self == 0) {
      for (item& each : items) {
        each.takes(RL_INFO) = 0;
        Model::queue(queues[0], each);
        if (rl::rand(4) == 0) take_one(0);
      }
    } else {
      for (int visits = 0; visits < 2; ++visits) loiter(30), Model::steal(queues[self], work[0]);
    }
    while (take_one(self)) continue;
  }

  void after() {
    for (item& each : items) RL_ASSERT(each.takes(RL_INFO) == 1);
  }
};

struct spill : three_workers<spill> {
  static void queue(ready_queue& own, item& next) { rl::rand(3) == 0 ? own.push_spawned(next) : own.push(next); }
  static void steal(ready_queue& own, stealable_work& victim) { own.steal_queued(victim); }
};

struct run_next : three_workers<run_next> {
  static void queue(ready_queue& own, item& next) { own.push_next(next); }
  static void steal(ready_queue& own, stealable_work& victim) { own.steal_next(victim); }
};

}  // namespace
}  // namespace weft::detail

int main() { return weft::detail::check<weft::detail::spill, weft::detail::run_next>(50'000); }
