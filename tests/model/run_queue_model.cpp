// All that a worker has to run, beside two others who take from it: the run-next slot, the child stack, and the rings
// and lists of each priority. Each item must be taken exactly once, by someone who sees what was written before it was
// queued.
#include "runtime/src/base/clock.hpp"
#include "tests/model/model.hpp"
// The source under test.
#include "runtime/src/queues/run_queue.cpp"

namespace weft::detail {
namespace {

struct item : resumable {
  rl::var<int> takes;
  bool is_pinned = false;

  item& as_job() { return started = false, *this; }
};

template <class Model>
struct three_workers : scene<3> {
  std::array<run_queue, 3> queues;
  std::array<item, 6> items;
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
      for (int visits = 0; visits < 2; ++visits)
        loiter(30), static_cast<Model&>(*this).steal(queues[self], run_queue::remote(queues[0]));
    }
    while (take_one(self)) continue;
  }

  void after() override {
    for (item& each : items) RL_ASSERT(each.takes(RL_INFO) == 1);
  }
};

struct overflow : three_workers<overflow> {
  static void queue(run_queue& own, item& next) {
    next.is_pinned = rl::rand(6) == 0;
    if (next.is_pinned) return own.push_pinned(next);
    rl::rand(2) == 0 ? own.push_spawned(next.as_job(), 0) : own.push(next);
  }
  static void steal(run_queue& own, run_queue::remote victim) { own.steal_queued(victim); }
};

struct run_next : three_workers<run_next> {
  static void queue(run_queue& own, item& next) { own.push_next(next); }
  static void steal(run_queue& own, run_queue::remote victim) { own.steal_run_next(victim); }
};

void grow_tree(run_queue& own, item& next) {
  const unsigned how = rl::rand(5);
  if (how == 0) own.push_next(next);
  if (how == 1 || how == 2) own.push_parent(next);
  if (how > 2) own.push_spawned(next.as_job(), how);
  if (rl::rand(8) == 0) own.release_children(how);
  if (rl::rand(4) == 0) own.tick(true, false);
}

struct tree : three_workers<tree> {
  static void queue(run_queue& own, item& next) { grow_tree(own, next); }
  static void steal(run_queue& own, run_queue::remote victim) {
    rl::rand(2) == 0 ? own.steal_queued(victim) : own.steal_run_next(victim);
  }
};

// A rescue from an owner that isn't stuck after all, among fibers of any priority.
struct rescued : three_workers<rescued> {
  static void queue(run_queue& own, item& next) {
    next.priority = rl::rand(2) == 0 ? normal_priority : rl::rand(priority_count);
    const unsigned how = rl::rand(5);
    next.is_pinned = how == 0;
    if (how == 0) own.push_pinned(next);
    if (how == 1) own.push_ahead(next);
    if (how == 2) own.push_next(next);
    if (how > 2) own.push_spawned(next.as_job(), how);
    if (rl::rand(4) == 0) own.tick(true, false);
  }
  static void steal(run_queue& own, run_queue::remote victim) {
    if (rl::rand(3) == 0) own.steal_missing_priorities(victim);
    auto may_move = [](const runnable& one) { return !static_cast<const item&>(one).is_pinned; };
    for (runnable_list reserved = victim.take_reserved(may_move); runnable* one = reserved.pop();) victim.push(*one);
    own.steal_from_stuck(victim, priority_count, 1, 2);
  }
  // What the rescuers put back after its owner had finished.
  void after() override {
    while (take_one(0)) continue;
    three_workers::after();
  }
};

}  // namespace
}  // namespace weft::detail

int main() {
  using namespace weft::detail;
  return check<overflow, run_next, tree, rescued>(50'000);
}
