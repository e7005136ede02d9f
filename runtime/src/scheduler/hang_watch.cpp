#include "runtime/src/scheduler/hang_watch.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail {

void hang_watch::look(clock::duration elapsed) noexcept {
  crew& workers = shared_.crew;
  const dispatcher* longest = nullptr;  // of all that are stuck
  const dispatcher* pinning = nullptr;  // of those with pinned fibers that are ready
  clock::duration shortest = patience;  // of the turns of those on duty
  auto keep_longer = [&](const dispatcher*& kept, const dispatcher* each) {
    if (!kept || seen_.length_of_turn(each->index()) > seen_.length_of_turn(kept->index())) kept = each;
  };
  bool any_waits = !workers.shared().empty();
  for (const dispatcher* each : workers.active()) {
    if (each->thread_id() != 0 && each->is_on_duty())
      shortest = std::min(shortest, seen_.length_of_turn(each->index()));
    if (!seen_.is_stuck(each->index())) continue;
    keep_longer(longest, each);
    if (each->has_pinned_ready()) keep_longer(pinning, each);
    any_waits = any_waits || each->has_movable_ready();
  }

  const bool no_thread_is_free = any_waits && longest && shortest != clock::duration::zero();
  if (!pinning && !no_thread_is_free) {
    waited_ = {};
    has_reported_ = false;
    return;
  }
  waited_ += elapsed;
  if (waited_ < patience || has_reported_) return;
  // Fibers that wait for one turn after another are late, but they don't hang.
  if (no_thread_is_free && shortest >= patience) {
    report(*longest, staffing_.obstacle());
  } else if (pinning && seen_.length_of_turn(pinning->index()) >= patience) {
    report(*pinning, "they are pinned to a worker that is stuck, or in a hooked call there");
  }
}

void hang_watch::report(const dispatcher& stuck, const char* cause) noexcept {
  has_reported_ = true;
  const auto seconds = static_cast<std::uint64_t>(patience / std::chrono::seconds(1));
  shared_.observer->report_hang(
      message() << "hang: ready fibers have had no thread for " << seconds << " s, because " << cause, stuck.index());
}

}  // namespace weft::detail
