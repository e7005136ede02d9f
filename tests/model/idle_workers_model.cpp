// The shipped loop of up to three workers, which search, fall asleep and rouse each other. Each fiber keeps its worker
// until all have started, so they finish only if no worker sleeps while there is one to run.
#include "tests/model/model.hpp"
// The source under test.
#include "runtime/src/ready_queue.cpp"
#include "runtime/src/spawn_backlog.cpp"
#include "runtime/src/timer_heap.cpp"
#include "runtime/src/wait_list.cpp"
#include "runtime/src/worker.cpp"
#include "runtime/src/worker_idle.cpp"

namespace weft::detail {

// A rescue would make up for a wake-up that was lost.
void worker::check_next_peer(clock::time_point, wakeups&) noexcept {}
bool worker::check_all_peers(clock::time_point, wakeups&) noexcept { return false; }
runnable* worker::next_simulated() noexcept { return nullptr; }
void simulation::end() noexcept {}

namespace {

template <class Model, unsigned Workers, unsigned Fibers>
struct meeting : rl::test_suite<Model, Workers + 1> {
  model_time time;
  running_fibers running;
  scheduler pool{Workers};
  fiber outsider;
  std::array<fiber, Fibers> fibers;
  unsigned arrived = 0;
  doorbell all_arrived;

  meeting() {
    model_time::each_reading_takes = std::chrono::microseconds(2);
    running.on_thread[Workers].store(&outsider, relaxed);
    for (fiber& each : fibers) each.host = &pool[0];
    context::take_turn = [this](const context&) { meet(); };
  }

  void meet() {
    if (++arrived < Fibers) all_arrived.await();
    all_arrived.ring();
    pool.halt();
  }

  static void wake(fiber& sleeper) { wakeups().add(sleeper); }

  void thread(unsigned self) {
    loiter(self < Workers ? 40 : 120);
    self < Workers ? pool[self].run() : static_cast<Model*>(this)->begin();
  }
};

template <unsigned Workers>
struct from_outside : meeting<from_outside<Workers>, Workers, Workers> {
  void begin() {
    for (fiber& each : this->fibers) this->wake(each), loiter(40);
  }
};

struct from_a_fiber : meeting<from_a_fiber, 3, 3> {
  void begin() {
    context::take_turn = [this](const context& next) {
      if (&next == &fibers[0].machine) {
        wakeups others;
        others.add(fibers[1]), others.add(fibers[2]);
      }
      meet();
    };
    wake(fibers[0]);
  }
};

struct pinned : meeting<pinned, 2, 1> {
  void begin() { fibers[0].pins = 1, wake(fibers[0]); }
};

}  // namespace
}  // namespace weft::detail

int main() {
  using namespace weft::detail;
  return check<from_outside<1>, from_outside<2>, from_outside<3>, from_a_fiber, pinned>(30'000);
}
