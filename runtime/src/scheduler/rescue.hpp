#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/src/dispatch/dispatcher.hpp"
#include "runtime/src/scheduler/progress_notes.hpp"

namespace weft::detail {

/// A fiber that spins, or sits in a system call, holds up its worker's queue, timers and sockets. This takes them over
/// for another worker. Nothing can signal that a worker has stopped moving, so rescues go by the clock.
class rescue {
 public:
  rescue(dispatcher& own, progress_notes& progress) noexcept
      : own_(own), progress_(progress), next_peer_(own.index()) {}

  /// For a busy worker, which checks its peers in turn.
  void check_next_peer(clock::time_point now, wakeups& woken) noexcept;
  /// For the watcher. Returns whether any fiber has had a turn since the last call.
  bool check_all_peers(clock::time_point now, wakeups& woken) noexcept;

  std::uint64_t count() const noexcept { return rescues_.get(); }

 private:
  void check(dispatcher& peer, clock::time_point now, wakeups& woken) noexcept;

  dispatcher& own_;
  progress_notes& progress_;
  std::size_t next_peer_;
  std::uint64_t turns_of_all_ = 0;  // at the last check of all
  counter rescues_;
};

}  // namespace weft::detail
