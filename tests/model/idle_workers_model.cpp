// Each way to queue a fiber, against workers that search, fall asleep and wake each other. A fiber that comes to the
// meeting blocks its thread until all have come, so a scene ends only if no worker sleeps while a fiber is ready.
#include "tests/model/gate.hpp"
#include "tests/model/workers.hpp"

namespace weft::detail {
namespace {

template <unsigned Workers, unsigned Guests = Workers>
struct meeting : running_workers<Workers> {
  unsigned arrived = 0;
  doorbell all_arrived;
  gate door;
  doorbell came_to_door;

  void meet() {
    if (++arrived < Guests) all_arrived.await();
    all_arrived.ring();
  }
  auto guest() {
    return [this] { meet(); };
  }

  /// What it wrote on its stack before it parked must be visible to the worker that resumes it.
  auto sleeper(std::uint32_t pins = 0) {
    return [this, pins] {
      fiber& self = current_fiber();
      self.pins = pins;
      rl::var<int> gift{0}, kept{0};
      std::unique_lock guard(door.lock);
      wait_link link{.payload = &gift};
      waiter wait(self, {"door"}, uninterruptible);
      wait.join(door.waiters, link);
      wait.open();
      came_to_door.ring();
      guard.unlock();
      kept(RL_INFO) = 1;
      wait.park();
      wait.leave(link, door.lock);
      RL_ASSERT(gift(RL_INFO) == 1 && kept(RL_INFO) == 1);
      self.pins = 0;
      meet();
    };
  }
  void park_sleepers(unsigned count, std::uint32_t pins = 0) {
    for (unsigned made = 0; made < count; ++made) this->spawn_from_outside(sleeper(pins));
    for (unsigned seen = 0; seen < count; ++seen) came_to_door.await();
    loiter(200);
  }
};

template <unsigned Workers>
struct spawned_from_outside : meeting<Workers> {
  void begin() override {
    for (unsigned count = 0; count < Workers; ++count) {
      this->spawn_from_outside(this->guest());
      loiter(40);
    }
  }
};

struct spawned_by_a_fiber : meeting<3> {
  void begin() override {
    spawn_from_outside([this] {
      for (int count = 0; count < 2; ++count) current_dispatcher()->spawn(job_of(guest()));
      meet();
    });
  }
};

// Three workers run dry at once beside three jobs. Two search, and one of those steals more than it can run.
struct left_by_a_thief : meeting<4> {
  doorbell is_held, may_go;

  void begin() override {
    for (int count = 0; count < 3; ++count) {
      spawn_from_outside([this] {
        is_held.ring();
        may_go.await();
      });
      is_held.await();
    }
    spawn_from_outside([this] {
      for (int count = 0; count < 3; ++count) current_dispatcher()->spawn(job_of(guest()));
      for (int count = 0; count < 3; ++count) may_go.ring();
      meet();
    });
  }
};

struct child_first : meeting<2> {
  void begin() override {
    spawn_from_outside([this] {
      loiter(100);
      current_dispatcher()->spawn_and_switch(current_fiber(), job_of(guest()));
      meet();
    });
  }
};

template <std::uint32_t Pins>
struct woken_from_outside : meeting<2, 1> {
  void begin() override {
    this->park_sleepers(1, Pins);
    this->door.open();
  }
};

// One sleeper goes to the run-next slot, and two to the queue.
template <unsigned Sleepers>
struct woken_by_a_fiber : meeting<Sleepers + 1> {
  void begin() override {
    this->park_sleepers(Sleepers);
    this->spawn_from_outside([this] {
      loiter(100);
      this->door.open();
      this->meet();
    });
  }
};

// A fiber that only yields lets in the jobs that it waits for, and the second may start on the stack of the first.
struct yielding : running_workers<1> {
  int finished = 0;

  void begin() override {
    spawn_from_outside([this] {
      for (backoff delay; finished < 2; delay.pause()) current_dispatcher()->yield(current_fiber());
    });
    loiter(200);
    for (int count = 0; count < 2; ++count) spawn_from_outside([this] { ++finished; });
  }
};

}  // namespace
}  // namespace weft::detail

int main() {
  using namespace weft::detail;
  return check<spawned_from_outside<1>, spawned_from_outside<2>, spawned_from_outside<3>, spawned_by_a_fiber,
               left_by_a_thief, child_first, woken_from_outside<0>, woken_from_outside<1>, woken_by_a_fiber<1>,
               woken_by_a_fiber<2>, yielding>(10'000);
}
