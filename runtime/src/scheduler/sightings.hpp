#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>
#include <weft/clock.hpp>

#include "runtime/src/scheduler/roster.hpp"

namespace weft::detail {

/// What the watcher has seen of each worker's present turn.
class sightings {
 public:
  sightings(crew& workers, roster& threads)
      : crew_(workers), roster_(threads), seen_(workers.size() + workers.settings().spare_workers) {}

  /// `elapsed` is the time since the last look.
  void update(clock::duration elapsed) noexcept;

  /// At least so long. Zero if no fiber runs there, or its turn was first seen just now.
  clock::duration length_of_turn(std::size_t index) const noexcept { return seen_[index].length; }
  bool is_stuck(std::size_t index) const noexcept { return length_of_turn(index) >= stuck_after; }
  /// Whether it is stuck because its fiber computes or blocks. A thread that waits for a CPU, or for a lock of weft's
  /// whose holder does, looks stuck too. A spare would make that worse, and then look stuck in its turn.
  bool is_held_by_fiber(std::size_t index) noexcept;
  /// Whether such a fiber leaves its CPU unused. It may take two calls to see that.
  bool is_blocked(std::size_t index) noexcept;
  /// True once in a turn, when its thread is found asleep after the turn has grown long.
  bool is_newly_found_asleep(std::size_t index) noexcept;

 private:
  static constexpr clock::duration stuck_after = std::chrono::microseconds(900);  // two looks in a row

  static constexpr clock::duration long_turn = std::chrono::milliseconds(100);

  struct sighting {
    std::uint64_t turn = UINT64_MAX;
    clock::duration length{};
    clock::duration cpu_when_stuck{}, cpu_when_asked{};
    clock::duration next_look_for_sleep = long_turn;
    bool is_held = false;
  };

  crew& crew_;
  roster& roster_;
  std::vector<sighting> seen_;
};

}  // namespace weft::detail
