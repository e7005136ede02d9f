#include "runtime/src/explain/stalls.hpp"

#include <string>
#include <utility>

#include "runtime/src/dispatch/dispatcher.hpp"
#include "runtime/src/explain/culprit.hpp"

namespace weft::detail {

stall_watch::stall_watch(crew& workers) : crew_(workers), sightings_(workers.size()) {}

// A turn is timed from when it is first seen, so one that is reported has truly lasted that long.
clock::time_point stall_watch::look() {
  constexpr int looks_per_stall = 8;
  const clock::duration limit = crew_.settings().stall_time;
  sightings_.resize(crew_.members().size());
  for (std::size_t index = 0; index < sightings_.size(); ++index) {
    sighting& seen = sightings_[index];
    const clock::time_point now = clock::now();
    const bool is_in_fiber = crew_[index].glimpse_of_running() != nullptr;
    const std::uint64_t turns = crew_[index].turns();
    if (!is_in_fiber || turns != seen.turns || seen.since == never) {
      if (seen.is_overdue && !seen.is_reported) ++unreported_;
      seen = {turns, is_in_fiber ? clock::now() : never};
    } else if (now - seen.since >= limit) {
      seen.is_overdue = true;
      if (now >= quiet_until_ && !std::exchange(seen.is_reported, true)) report(index, now - seen.since);
    }
  }
  return clock::now() + limit / looks_per_stall;
}

void stall_watch::report(std::size_t index, clock::duration lasted) {
  const bool is_same_turn = crew_[index].turns() == sightings_[index].turns;
  const std::optional<culprit> found = is_same_turn ? find_culprit(crew_[index]) : std::nullopt;
  if (!found) {
    ++unreported_;
    return;
  }
  std::string text = "stall: " + found->label + " has held " + crew_.name_of(index) + " for " +
                     std::to_string(std::chrono::floor<std::chrono::milliseconds>(lasted).count()) + " ms";
  if (unreported_ != 0) text += ", and " + std::to_string(std::exchange(unreported_, 0)) + " stall(s) went unreported";
  log_text(text + found->stack);
  quiet_until_ = clock::now() + std::chrono::seconds(1);
}

}  // namespace weft::detail
