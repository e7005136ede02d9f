#pragma once

#include <chrono>
#include <cstdint>
#include <vector>
#include <weft/clock.hpp>

#include "runtime/src/dispatch/dispatcher.hpp"

namespace weft::detail {

/// When each worker was last seen to begin a turn. Rescuers share these notes without a lock: a race between two costs
/// an early or a late rescue, and both are safe.
class progress_notes {
 public:
  /// A worker that is awake and begins no turn for this long is stuck.
  static constexpr clock::duration stuck_after = std::chrono::milliseconds(1);

  explicit progress_notes(std::size_t workers) : notes_(workers) {}

  bool is_stuck(const dispatcher& peer, clock::time_point now) noexcept {
    note& last = notes_[peer.index()];
    const std::uint64_t turns = peer.turns();
    if (turns == last.turns.load(relaxed) && !peer.is_asleep()) return now - last.seen_at.load(relaxed) >= stuck_after;
    last.turns.store(turns, relaxed);
    last.seen_at.store(now, relaxed);
    return false;
  }

 private:
  struct alignas(cache_line) note {
    atomic<std::uint64_t> turns{0};
    atomic<clock::time_point> seen_at{};
  };

  std::vector<note> notes_;
};

}  // namespace weft::detail
