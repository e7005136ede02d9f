#pragma once

#include <algorithm>
#include <chrono>
#include <utility>
#include <weft/clock.hpp>

#include "runtime/src/scheduler/runtime_state.hpp"
#include "runtime/src/scheduler/spare_policy.hpp"
#include "runtime/src/scheduler/stall_detector.hpp"

namespace weft::detail {

/// Notices ready fibers that no thread can run, and has the observer say so. It does that once, and again only after
/// they have all had their turns.
class hang_watch {
 public:
  static constexpr clock::duration patience = std::chrono::seconds(3);

  hang_watch(runtime_state& runtime, const worker_threads& threads, const stall_detector& stalls,
             const spare_policy& spares) noexcept
      : runtime_(runtime), threads_(threads), stalls_(stalls), spares_(spares) {}

  /// `elapsed` is the time since the last look.
  void look(clock::duration elapsed) noexcept {
    const worker_handle* longest = nullptr;  // of all that are stuck
    const worker_handle* pinning = nullptr;  // of those with pinned fibers that are ready
    clock::duration shortest = patience;     // of the turns of the active ones
    auto keep_longer = [&](const worker_handle*& kept, const worker_handle* each) {
      if (!kept || stalls_.length_of_turn(each->index()) > stalls_.length_of_turn(kept->index())) kept = each;
    };
    bool any_waits = !runtime_.injected().empty();
    for (const worker_handle* each : runtime_.live()) {
      if (each->thread_id() != 0 && threads_.activity_of(each->index()) == activity::active)
        shortest = std::min(shortest, stalls_.length_of_turn(each->index()));
      if (!stalls_.is_stuck(each->index())) continue;
      keep_longer(longest, each);
      if (each->queue().has_inbox_items()) keep_longer(pinning, each);
      any_waits = any_waits || each->queue().has_surplus() || each->queue().has_run_next();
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
      report(*longest, spares_.obstacle());
    } else if (pinning && stalls_.length_of_turn(pinning->index()) >= patience) {
      report(*pinning, "they are pinned to a worker that is stuck, or in a hooked call there");
    }
  }

 private:
  void report(const worker_handle& stuck, const char* cause) noexcept {
    has_reported_ = true;
    const auto seconds = static_cast<std::uint64_t>(patience / std::chrono::seconds(1));
    runtime_.observer->report_hang(
        message() << "hang: ready fibers have had no thread for " << seconds << " s, because " << cause, stuck.index());
  }

  runtime_state& runtime_;
  const worker_threads& threads_;
  const stall_detector& stalls_;
  const spare_policy& spares_;
  clock::duration waited_{};
  bool has_reported_ = false;
};

}  // namespace weft::detail
