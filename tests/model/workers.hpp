// The shipped scheduler on Relacy's threads: real workers, which switch between real stacks. One more thread is the
// outsider, which starts a scene and then ends the runtime.
#pragma once

#include "tests/model/model.hpp"
// The source under test.
#include "runtime/src/api/pin.cpp"
#include "runtime/src/base/message.cpp"
#include "runtime/src/base/process_state.cpp"
#include "runtime/src/dispatch/dispatcher.cpp"
#include "runtime/src/dispatch/shared_state.cpp"
#include "runtime/src/fiber/fiber.cpp"
#include "runtime/src/fiber/fiber_allocator.cpp"
#include "runtime/src/fiber/local_values.cpp"
#include "runtime/src/fiber/timer_heap.cpp"
#include "runtime/src/queues/injection_queue.cpp"
#include "runtime/src/queues/run_queue.cpp"
#include "runtime/src/scheduler/idle_loop.cpp"
#include "runtime/src/scheduler/worker.cpp"
#include "runtime/src/scheduler/worker_threads.cpp"
#include "runtime/src/wait/interrupts.cpp"
#include "runtime/src/wait/shared_deadline.cpp"
#include "runtime/src/wait/wait_list.cpp"
#include "runtime/src/wait/waiter.cpp"

namespace weft::detail {

// NOLINTBEGIN(misc-definitions-in-headers): a model is one translation unit.
constinit atomic<std::size_t> context::saved_frame_size_{1};
std::size_t context::measure_saved_frame() noexcept { return 1; }
void context::adopt_thread() noexcept {}
void movable_guard::enter() noexcept { misuse("no model's stack has a guard"); }

// NOLINTBEGIN(misc-new-delete-overloads): as at the declaration.
void* job::operator new(std::size_t size) { return ::operator new(size); }
void job::operator delete(void* block, std::size_t /*size*/) noexcept { ::operator delete(block); }
// NOLINTEND(misc-new-delete-overloads)

// Nothing is asked of the kernel's scheduler, and every thread that looks stuck is asleep.
const atomic<bool> never_backing_off{false};
const atomic<bool>& backing_off_flag() noexcept { return never_backing_off; }
cpu_claims::cpu_claims(const resolved_settings&) {}
cpu_claims::~cpu_claims() = default;
int cpu_claims::confine(pthread_t, std::size_t) const noexcept { return 0; }
void cpu_claims::confine_this_spare(std::size_t) const noexcept {}
void cpu_claims::adopt_thread() const noexcept {}
void end_forked_child() noexcept { misuse("no model forks"); }
void log_text(std::string_view /*text*/) noexcept { misuse("no model logs"); }
void ask_for_short_kernel_slices() noexcept {}
std::chrono::nanoseconds cpu_time_of(pthread_t) noexcept { return {}; }
std::optional<bool> is_runnable(pid_t) noexcept { return false; }
// NOLINTEND(misc-definitions-in-headers)

/// `Threads` counts all that the runtime starts. Unless a scene starts the watcher, no rescue makes up for a wake-up
/// that was lost.
template <unsigned Workers, unsigned Spares = 0, unsigned Threads = Workers + Spares>
struct running_workers : scene<Threads + 1> {
  running_workers() {
    // Every turn is then a long one. Beside short ones, a woken fiber is left to its waker, or else to a rescue.
    model_time::each_reading_takes = std::chrono::microseconds(20);
    poller::can_time_out = false;
    running.on_thread[Threads].store(&outsider, relaxed);
  }

  static resolved_settings settings() {
    resolved_settings chosen{};
    chosen.workers = Workers;
    chosen.spare_workers = Spares;
    chosen.stack_size = model_stack_size;
    chosen.warm_stacks = 1;
    return chosen;
  }

  template <class Body>
  static job& job_of(Body body) {
    return *new free_job<bound_body<Body>>(std::in_place, std::move(body));
  }
  void spawn_from_outside(auto body) { shared.spawn_from_outside(job_of(body)); }

  virtual void begin() = 0;
  virtual void after_last_fiber() {}

  void thread(unsigned self) override {
    if (self < Threads) return pool.serve(self);
    workers.start_fixed_pool();
    loiter(120);
    begin();
    {
      pending_stops stops;
      wakeups woken;
      shared.cancel_all(woken, stops);
    }
    shared.drain.wait_until(never, nullptr);
    after_last_fiber();
    shared.state.end();
    shared.demand_attention();
    workers.join_all();
    pool.dismiss();
  }

  model_time time;
  running_fibers running;
  plain_thread outsider;
  runtime_state shared{settings()};
  model_threads pool;
  model_futex futex;
  worker_threads workers{shared, [](worker& self) { loiter(40), self.run(); }};
};

}  // namespace weft::detail
