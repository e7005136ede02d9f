#include "runtime/src/scheduler/sightings.hpp"

#include <utility>

#include "runtime/src/base/kernel_scheduling.hpp"

namespace weft::detail {

void sightings::update(clock::duration elapsed) noexcept {
  for (const dispatcher* each : crew_.active()) {
    sighting& seen = seen_[each->index()];
    const std::uint64_t turn = each->running() ? each->turns() : UINT64_MAX;
    if (turn == UINT64_MAX || turn != seen.turn) {
      seen = {.turn = turn};
      continue;
    }
    const bool was_stuck = is_stuck(each->index());
    seen.length += elapsed;
    if (!was_stuck && is_stuck(each->index())) seen.cpu_when_stuck = cpu_time_of(roster_.thread_of(each->index()));
  }
}

bool sightings::is_held_by_fiber(std::size_t index) noexcept {
  sighting& seen = seen_[index];
  if (!seen.is_held && is_stuck(index) && !crew_[index].is_backing_off()) {
    const bool computes = cpu_time_of(roster_.thread_of(index)) - seen.cpu_when_stuck >= stuck_after / 2;
    seen.is_held = computes || !is_runnable(crew_[index].thread_id());
  }
  return seen.is_held;
}

bool sightings::is_blocked(std::size_t index) noexcept {
  if (!is_held_by_fiber(index)) return false;
  const clock::duration used = cpu_time_of(roster_.thread_of(index));
  return used - std::exchange(seen_[index].cpu_when_asked, used) < stuck_after / 4 &&
         !is_runnable(crew_[index].thread_id());
}

bool sightings::is_newly_found_asleep(std::size_t index) noexcept {
  sighting& seen = seen_[index];
  if (seen.length < seen.next_look_for_sleep) return false;
  const bool is_asleep = !is_runnable(crew_[index].thread_id());
  seen.next_look_for_sleep = is_asleep ? clock::duration::max() : seen.length + long_turn;
  return is_asleep;
}

}  // namespace weft::detail
