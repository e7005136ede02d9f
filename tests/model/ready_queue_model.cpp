// All that a worker has to run, beside two others who take from it: the run-next slot, the tree stack, and the rings
// and lists of the lanes. Each item must be taken exactly once, by someone who sees what was written before it was
// queued.
#include "runtime/src/base/clock.hpp"
#include "tests/model/model.hpp"
// The source under test.
#include "runtime/src/queues/lane.cpp"
#include "runtime/src/queues/ready_queue.cpp"
#include "runtime/src/queues/tree_stack.cpp"
#include "runtime/src/queues/turn_queue.cpp"

namespace weft::detail {
namespace {

struct item : resumable {
  rl::var<int> takes;
  bool is_pinned = false;

  item& as_job() { return started = false, *this; }
};

template <class Model>
struct three_workers : scene<3> {
  std::array<ready_queue, 3> queues{ready_queue(true), ready_queue(true), ready_queue(true)};
  std::array<item, 6> items;
  shared_queue shared;
  model_time time;

  bool take_one(unsigned self) {
    auto* taken = static_cast<item*>(queues[self].pop());
    if (taken) taken->takes(RL_INFO) += 1;
    RL_ASSERT(!taken || !taken->is_pinned || self == 0);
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
      for (int visits = 0; visits < 2; ++visits) loiter(30), static_cast<Model&>(*this).steal(queues[self], queues[0]);
    }
    while (take_one(self)) continue;
  }

  void after() override {
    for (item& each : items) RL_ASSERT(each.takes(RL_INFO) == 1);
  }
};

struct spill : three_workers<spill> {
  static void queue(ready_queue& own, item& next) {
    next.is_pinned = rl::rand(6) == 0;
    if (next.is_pinned) return own.push_pinned(next);
    rl::rand(2) == 0 ? own.push_spawned(next.as_job(), 0) : own.push(next);
  }
  static void steal(ready_queue& own, ready_queue& victim) { own.steal_queued(victim); }
};

struct run_next : three_workers<run_next> {
  static void queue(ready_queue& own, item& next) { own.push_next(next); }
  static void steal(ready_queue& own, ready_queue& victim) { own.steal_run_next(victim); }
};

void grow_tree(ready_queue& own, item& next) {
  const unsigned how = rl::rand(5);
  if (how == 0) own.push_next(next);
  if (how == 1 || how == 2) own.push_parent(next);
  if (how > 2) own.push_spawned(next.as_job(), how);
  if (rl::rand(8) == 0) own.release_children(how);
  if (rl::rand(4) == 0) own.end_slice();
}

struct tree : three_workers<tree> {
  static void queue(ready_queue& own, item& next) { grow_tree(own, next); }
  static void steal(ready_queue& own, ready_queue& victim) {
    rl::rand(2) == 0 ? own.steal_queued(victim) : own.steal_run_next(victim);
  }
};

// A rescue from an owner that isn't stuck after all, among fibers of any priority.
struct rescued : three_workers<rescued> {
  static void queue(ready_queue& own, item& next) {
    next.priority = rl::rand(2) == 0 ? normal_priority : rl::rand(priority_count);
    next.priority == normal_priority&& rl::rand(2) == 0 ? static_cast<void>(own.push_next(next))
                                                        : own.push_spawned(next.as_job(), rl::rand(2));
    if (rl::rand(4) == 0) own.end_slice();
  }
  void steal(ready_queue& own, ready_queue& victim) {
    if (rl::rand(3) == 0) own.steal_missing_priorities(victim);
    victim.move_all_to(shared);
    own.take_from(shared, 1);
  }
};

}  // namespace
}  // namespace weft::detail

int main() {
  using namespace weft::detail;
  return check<spill, run_next, tree, rescued>(50'000);
}
