#include <absl/synchronization/mutex.h>

#include "tests/hook/stateful_clients/threads.hpp"

namespace {

TEST(abseil_mutex, lets_fibers_with_their_own_threads_take_turns_and_wait_under_it) {
  absl::Mutex lock;
  absl::CondVar turn_changed;
  int turn = 0;
  on_own_threads(20, [&](int id) {
    const absl::MutexLock held(&lock);
    while (turn != id) turn_changed.Wait(&lock);
    usleep(1000);
    EXPECT_EQ(turn++, id);
    turn_changed.SignalAll();
  });
  EXPECT_EQ(turn, 20);
}

}  // namespace
