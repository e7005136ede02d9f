#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

AT_EACH_WORKER_COUNT(pin);

TEST_P(pin, keeps_a_fiber_on_its_thread_through_every_kind_of_wake_up) {
  const weft::channel<int> from_thread;
  weft::mutex lock;
  const std::jthread sender([&] {
    while (from_thread.send(1)) continue;
  });
  fan_out(*pool, 16, [&](int index) {
    connection link;
    dice random(index);
    const weft::pin here;
    const pid_t thread = gettid();
    const std::array<std::function<void()>, 6> waits{[] {
                                                       const weft::pin nested;
                                                       this_fiber::yield();
                                                     },
                                                     [&] { this_fiber::sleep_for(random.up_to(100us)); },
                                                     [&] { from_thread.recv().value(); },
                                                     [&] { weft::run(spin_for, random.one_in(50) ? 3ms : 20us); },
                                                     [&] {
                                                       const std::lock_guard guard(lock);
                                                       this_fiber::yield();
                                                     },
                                                     [&] {
                                                       auto writer =
                                                           weft::spawn([&] { link.far.write_all("x").value(); });
                                                       read_text(link.near);
                                                       writer.get();
                                                     }};
    for (int i = 0; i < 200; ++i) {
      waits[random.below(waits.size())]();
      ASSERT_EQ(gettid(), thread);
    }
  });
  from_thread.close();
}

TEST_P(pin, wakes_its_own_worker_from_full_idle) {
  const weft::channel<int> line;
  for (int round = 0; round < 5; ++round) {
    auto pinned = spawn_parked(*pool, [&] {
      const weft::pin here;
      const pid_t thread = gettid();
      return line.recv() && gettid() == thread;
    });
    await_full_idle(*pool);
    line.send(1);
    EXPECT_TRUE(pinned.get());
  }
}

using pin_on_two_workers = on_workers<2>;

TEST_F(pin_on_two_workers, lets_the_fiber_move_again_once_it_is_destroyed) {
  pool->run([] {
    {
      const weft::pin brief;
    }
    const pid_t thread = gettid();
    std::atomic<bool> moved = false;
    weft::task_group hogs;
    // Sooner or later one of them takes this worker, and only a move gets this fiber out from behind it.
    while (gettid() == thread) {
      hogs.go([&] { spin_until([&] { return moved || gettid() != thread; }); });
      this_fiber::yield();
    }
    moved = true;
    hogs.wait();
  });
}

}  // namespace
