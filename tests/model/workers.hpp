// The shipped scheduler on Relacy's threads: real workers, which switch between real stacks. One more thread is the
// outsider, which starts a scene and then ends the runtime.
#pragma once

#include "tests/model/model.hpp"
// The source under test.
#include "runtime/src/base/process_state.cpp"
#include "runtime/src/dispatch/crew.cpp"
#include "runtime/src/dispatch/dispatcher.cpp"
#include "runtime/src/dispatch/placement.cpp"
#include "runtime/src/fiber/fiber.cpp"
#include "runtime/src/fiber/fiber_allocator.cpp"
#include "runtime/src/fiber/local_values.cpp"
#include "runtime/src/fiber/timer_heap.cpp"
#include "runtime/src/queues/ready_queue.cpp"
#include "runtime/src/queues/shared_queue.cpp"
#include "runtime/src/queues/spawn_backlog.cpp"
#include "runtime/src/scheduler/chores.cpp"
#include "runtime/src/scheduler/drain.cpp"
#include "runtime/src/scheduler/idle_loop.cpp"
#include "runtime/src/scheduler/worker.cpp"
#include "runtime/src/wait/interrupts.cpp"
#include "runtime/src/wait/shared_deadline.cpp"
#include "runtime/src/wait/wait_list.cpp"
#include "runtime/src/wait/waiter.cpp"

namespace weft::detail {

constinit atomic<std::size_t> context::saved_frame_size_{1};
std::size_t context::measure_saved_frame() noexcept { return 1; }
void context::adopt_thread() noexcept {}

// NOLINTBEGIN(misc-new-delete-overloads): as at the declaration.
void* job::operator new(std::size_t size) { return ::operator new(size); }
void job::operator delete(void* block, std::size_t /*size*/) noexcept { ::operator delete(block); }
// NOLINTEND(misc-new-delete-overloads)

// A rescue would make up for a wake-up that was lost.
void rescue::check_next_peer(clock::time_point, wakeups&) noexcept {}
bool rescue::check_all_peers(clock::time_point, wakeups&) noexcept { return false; }

// Stacks never run out.
void stack_waiters::add(job&, crew&) noexcept { misuse("no stack"); }
void stack_waiters::retry(dispatcher&) noexcept {}

template <unsigned Workers>
struct running_workers : scene<Workers + 1> {
  running_workers() {
    // Every turn is then a long one. Beside short ones, a woken fiber is left to its waker, or else to a rescue.
    model_time::each_reading_takes = std::chrono::microseconds(20);
    running.on_thread[Workers].store(&outsider, relaxed);
    for (std::size_t index = 0; index < Workers; ++index) workers[index].emplace(shared, index);
  }

  static resolved_settings settings() {
    resolved_settings chosen{};
    chosen.workers = Workers;
    chosen.stack_size = model_stack_size;
    chosen.warm_stacks = 1;
    return chosen;
  }

  template <class Body>
  static job& job_of(Body body) {
    return *new free_job<bound_body<Body>>(std::in_place, std::move(body));
  }
  void spawn_from_outside(auto body) { shared.crew.spawn_from_outside(job_of(body)); }

  virtual void begin() = 0;

  void thread(unsigned self) override {
    loiter(self < Workers ? 40 : 120);
    if (self < Workers) return workers[self]->run();
    begin();
    shared.crew.cancel_all();
    shared.drain.wait_until(never, nullptr);
    shared.state.end();
    shared.crew.demand_attention();
  }

  model_time time;
  running_fibers running;
  plain_thread outsider;
  shared_state shared{nullptr, settings()};
  std::array<std::optional<worker>, Workers> workers;
};

}  // namespace weft::detail
