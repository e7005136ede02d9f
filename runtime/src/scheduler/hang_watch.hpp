#pragma once

#include <algorithm>
#include <chrono>
#include <utility>
#include <weft/clock.hpp>

#include "runtime/src/scheduler/call_mover.hpp"
#include "runtime/src/scheduler/worker_threads.hpp"

namespace weft::detail {

/// Notices ready fibers that no thread can run, and has the observer say so. It does that once, and again only after
/// they have all had their turns.
class hang_watch {
 public:
  /// `elapsed` is the time since the last look, and `obstacle` is why no further spare comes.
  void look(clock::duration elapsed, runtime_state& runtime, const worker_threads& threads, const char* obstacle,
            const call_mover& calls) noexcept {
    clock::duration shortest = patience;  // of the turns of the active workers
    bool any_waits = !runtime.injected().empty();
    for (const worker_handle* each : runtime.live()) {
      if (threads.activity_of(each->index()) == activity::active) shortest = std::min(shortest, each->stuck_for());
      any_waits = any_waits || (each->is_stuck() && (each->queue().has_surplus() || each->queue().has_run_next()));
    }
    const bool no_thread_is_free = any_waits && shortest >= patience;
    auto in_the_way_for = [&](const worker_handle* each) {
      return no_thread_is_free || each->queue().has_inbox_items() ? each->stuck_for() : clock::duration();
    };
    const worker_handle* culprit = std::ranges::max(runtime.live(), {}, in_the_way_for);
    if (in_the_way_for(culprit) == clock::duration() && !(any_waits && shortest != clock::duration()))
      return void(*this = {});
    // Fibers that wait for one turn after another are late, but they don't hang.
    if (std::min(waited_ += elapsed, in_the_way_for(culprit)) < patience || std::exchange(has_reported_, true)) return;
    message line;
    line << "hang: ready fibers have had no thread for " << static_cast<std::uint64_t>(patience.count())
         << " s, because "
         << (no_thread_is_free ? obstacle : "they are pinned to a worker that is stuck, or in a hooked call there");
    if (const std::string_view tie = calls.obstacle_on(culprit->index()); !tie.empty())
      line << ". A hooked call can't move, because " << tie;
    runtime.observer->report_hang(line, culprit->index());
  }

 private:
  static constexpr std::chrono::seconds patience{3};

  clock::duration waited_{};
  bool has_reported_ = false;
};

}  // namespace weft::detail
