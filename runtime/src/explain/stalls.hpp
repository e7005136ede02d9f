#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>
#include <weft/clock.hpp>

namespace weft::detail {

class shared_state;

/// Finds turns that have lasted longer than the runtime's stall time. Each is reported once, and one a second at most.
class stall_watch {
 public:
  explicit stall_watch(shared_state& workers);

  /// For a plain thread. Returns when to look again.
  clock::time_point look();

 private:
  struct seen_turn {
    std::uint64_t turns = 0;
    clock::time_point since = never;  // `never` while no fiber runs
    bool is_overdue = false;
    bool is_reported = false;
  };

  void report(std::size_t index, clock::duration lasted);

  shared_state& shared_;
  std::vector<seen_turn> turns_;
  clock::time_point quiet_until_;
  std::uint64_t unreported_ = 0;
};

}  // namespace weft::detail
