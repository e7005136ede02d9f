#pragma once

#include <algorithm>
#include <cstddef>
#include <weft/clock.hpp>

#include "runtime/src/scheduler/shared_state.hpp"

namespace weft::detail {

/// What a worker does between turns, whenever its chore_clock says so: it makes its batch of socket calls, takes in
/// fibers from other threads, fires timers and ends the time slice. Once in each poll period it also polls its sockets,
/// sheds idle stacks and evens out priorities with a peer.
class chores {
 public:
  chores(dispatcher& own, shared_state& shared) noexcept : own_(own), shared_(shared), last_peer_(own.index()) {}

  void run(clock::time_point now) noexcept;
  /// Whether a timer or a poll is due.
  bool are_pressing(clock::time_point now) const noexcept {
    return now >= std::min(next_poll_, own_.timers().earliest());
  }
  void poll_next_at(clock::time_point when) noexcept { next_poll_ = when; }

 private:
  void even_out_priorities() noexcept;

  dispatcher& own_;
  shared_state& shared_;
  clock::time_point next_poll_;
  std::size_t last_peer_;
};

}  // namespace weft::detail
