#pragma once

#include <algorithm>
#include <weft/clock.hpp>

#include "runtime/src/scheduler/rescue.hpp"
#include "runtime/src/scheduler/shared_state.hpp"

namespace weft::detail {

/// What a worker does between turns, whenever its chore_clock says so: it takes in fibers from other threads and fires
/// timers. Once in each poll period it also polls its sockets, trims its stacks and checks on a peer.
class chores {
 public:
  chores(dispatcher& own, shared_state& shared, rescue& rescuer) noexcept
      : own_(own), shared_(shared), rescue_(rescuer) {}

  void run(clock::time_point now) noexcept;
  /// Whether a timer or a poll is due.
  bool are_pressing(clock::time_point now) const noexcept {
    return now >= std::min(next_poll_, own_.timers().earliest());
  }
  void poll_next_at(clock::time_point when) noexcept { next_poll_ = when; }

 private:
  dispatcher& own_;
  shared_state& shared_;
  rescue& rescue_;
  clock::time_point next_poll_;
};

}  // namespace weft::detail
