// A fiber that comes to the meeting blocks its thread until all have come, so a scene ends only if no thread sleeps
// while a fiber is ready.
#pragma once

#include "tests/model/gate.hpp"
#include "tests/model/workers.hpp"

namespace weft::detail {

template <class Runtime, unsigned Guests>
struct meeting_of : Runtime {
  unsigned arrived = 0;
  wakeup_fd all_arrived;
  gate door;
  wakeup_fd came_to_door;

  void meet() {
    if (++arrived < Guests) all_arrived.await();
    all_arrived.ring();
  }
  /// For one that must not block its thread, because a pinned guest may need that.
  void pass_through() {
    if (++arrived == Guests) all_arrived.ring();
  }
  auto guest() {
    return [this] { meet(); };
  }

  /// What it wrote on its stack before it parked must be visible to the worker that resumes it.
  auto sleeper(std::uint32_t pins = 0) {
    return [this, pins] {
      fiber& self = current_fiber();
      self.pins = pins;
      this_dispatcher().pinned_fibers += pins;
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
      this_dispatcher().pinned_fibers -= pins;
      meet();
    };
  }
  void park_sleepers(unsigned count, std::uint32_t pins = 0) {
    for (unsigned made = 0; made < count; ++made) this->spawn_from_outside(sleeper(pins));
    for (unsigned seen = 0; seen < count; ++seen) came_to_door.await();
    loiter(200);
  }
};

}  // namespace weft::detail
