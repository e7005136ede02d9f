// A spare that is called, dismissed, recalled and retired, at any moment of its own loop. In the first scenes the
// outsider decides that, and in the last the watcher does.
#include "tests/model/meeting.hpp"
// The source under test.
#include "runtime/src/scheduler/stack_trimmer.cpp"
#include "runtime/src/scheduler/watcher.cpp"

namespace weft::detail {

namespace {

constexpr std::size_t the_spare = 1;

// What it has queued, or has been called to search for, must reach the worker.
struct dismissed : running_workers<1, 1> {
  void begin() override {
    workers.call_spare();
    loiter(200);
    spawn_from_outside([] {
      for (int count = 0; count < 2; ++count) current_dispatcher()->spawn(job_of([] {}));
    });
    loiter(150);
    workers.change_activity(the_spare, activity::inactive);
  }
};

template <class Runtime>
struct beside_a_stuck_worker : meeting_of<Runtime, 2> {
  wakeup_fd is_stuck;

  void stick_worker() {
    this->spawn_from_outside([this] { is_stuck.ring(), this->meet(); });
    is_stuck.await();
  }
};

// It either becomes active again, or retires and is started again.
template <bool CanRetire>
struct recalled : beside_a_stuck_worker<running_workers<1, 1>> {
  void begin() override {
    poller::can_time_out = CanRetire;
    stick_worker();
    workers.call_spare();
    loiter(100);
    workers.change_activity(the_spare, activity::inactive);
    loiter(400);
    spawn_from_outside(guest());
    for (backoff delay; !workers.call_spare(); delay.pause()) workers.close_retired();
  }
};

template <bool CanRetire>
struct pinned_to_it : beside_a_stuck_worker<running_workers<1, 1>> {
  void begin() override {
    poller::can_time_out = CanRetire;
    stick_worker();
    workers.call_spare();
    park_sleepers(1, 1);
    workers.change_activity(the_spare, activity::inactive);
    loiter(CanRetire ? 400 : 120);
    door.open();
  }
};

// A spare that may run only `high` fibers leaves the other job for the worker.
struct limited_to_high : beside_a_stuck_worker<running_workers<1, 1>> {
  void begin() override {
    stick_worker();
    spawn_from_outside([this] { RL_ASSERT(arrived == 2); });
    job& urgent = job_of(guest());
    urgent.priority = high_priority;
    shared.spawn_from_outside(urgent);
    workers.call_spare(activity::high_only);
  }
};

// The watcher may be at rest when the worker gets stuck. The second guest needs a spare, and a rescue if the first has
// spawned it.
struct watched : meeting_of<running_workers<1, 1, 3>, 2> {
  watcher watch{shared, workers};

  void begin() override {
    watch.start();
    loiter(200);
    spawn_from_outside([this] {
      current_dispatcher()->spawn(job_of(guest()));
      meet();
    });
  }
  void after_last_fiber() override { watch.stop(); }
};

}  // namespace
}  // namespace weft::detail

int main() {
  using namespace weft::detail;
  return check<dismissed, recalled<false>, recalled<true>, pinned_to_it<false>, pinned_to_it<true>, limited_to_high,
               watched>(10'000);
}
