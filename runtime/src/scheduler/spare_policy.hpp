#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <utility>
#include <weft/clock.hpp>

#include "runtime/src/scheduler/stall_detector.hpp"

namespace weft::detail {

/// Decides how many spares are active. C++ can't be preempted safely, but its thread can. So a fiber that is stuck
/// keeps its thread, and while others wait, a spare makes up the number of threads that take new turns.
///
/// A blocked thread uses no CPU, so it is replaced freely. Threads that may use one are bounded. Past that bound a
/// spare comes only to run `high` fibers, or when no computation makes progress.
class spare_policy {
 public:
  spare_policy(runtime_state& runtime, worker_threads& threads, const stall_detector& stalls) noexcept
      : runtime_(runtime), threads_(threads), stalls_(stalls) {}

  void adjust(clock::time_point now) noexcept {
    if (runtime_.settings().spare_workers == 0) return;
    const idle_workers& idle = runtime_.idle();
    const bool any_is_idle = idle.any_idle();
    if (const std::uint32_t naps = idle.naps(); std::exchange(naps_, naps) != naps || any_is_idle) last_idle_ = now;
    const backlog waiting = any_is_idle ? backlog() : find_backlog();
    if (waiting.size == 0 && !any_spare_is_active()) return;

    const census threads = count_threads();
    const std::size_t bound = runtime_.size() * (1 + tuning::computing_spares_per_worker);
    const std::size_t room = bound - std::min(threads.free + threads.computing, bound);
    if (room != 0) dismiss_spares(SIZE_MAX, activity::high_only, [](cause) { return true; });
    // Threads that were blocked may have gone on to compute. Those past the bound take nothing more after that.
    if (const std::size_t active = threads.free + threads.active_computing; active > bound)
      dismiss_spares(active - bound, activity::active, [](cause why) { return why == cause::computes; });

    const std::size_t missing = std::min(shortfall(threads, waiting, now), waiting.size);
    if (missing == 0) return look_for_surplus(threads.free);
    review_ = {};
    if (room != 0) {
      call_spares(std::min(missing, room), activity::active, now);
    } else if (threads.free == 0 && stalls_.time_without_progress() >= tuning::no_progress_time) {
      call_spares(1, activity::active, now);
    } else if (threads.free == 0 && waiting.has_high) {
      serve_high(threads, now);
    }
  }

  bool any_spare_is_active() const noexcept {
    for (std::size_t index = runtime_.size(); index < runtime_.live().size(); ++index)
      if (threads_.activity_of(index) > activity::inactive) return true;
    return false;
  }

  /// Why no further spare came when one was last wanted.
  const char* obstacle() const noexcept {
    if (runtime_.settings().spare_workers == 0) return "every worker is stuck, and WEFT_SPARE_WORKERS is 0";
    return last_start_failed_ ? "every worker is stuck, and no spare can be started"
                              : "every worker is stuck, and so is every spare that WEFT_SPARE_WORKERS allows";
  }

 private:
  using cause = stall_detector::cause;

  /// The ready fibers that another thread could take.
  struct backlog {
    std::size_t size = 0;
    bool has_high = false, has_started = false;
  };
  struct census {
    std::size_t free = 0;                    // active, and taking new turns
    std::size_t computing = 0, blocked = 0;  // active or not
    std::size_t active_computing = 0;
    std::size_t high_only = 0;  // and not blocked
  };
  /// What some looks in a row have seen of the active threads.
  struct review {
    std::size_t looks = 0;
    std::size_t fewest_free = SIZE_MAX;
    std::size_t sum_of_asleep = 0;
  };

  backlog find_backlog() const noexcept {
    backlog found{.has_high = runtime_.injected().has(high_priority)};
    for (std::size_t priority = 0; priority < priority_count; ++priority)
      found.size += runtime_.injected().size(priority);
    for (const worker_handle* each : runtime_.live()) {
      if (!each->has_work_to_steal()) continue;
      found.size += each->queue().size();
      found.has_high = found.has_high || each->queue().level(high_priority).has_stealable();
      found.has_started = found.has_started || !each->queue().level(normal_priority).started.empty();
    }
    return found;
  }

  census count_threads() const noexcept {
    census found;
    for (std::size_t index = 0; index < runtime_.live().size(); ++index) {
      const activity::kind kind = threads_.activity_of(index);
      if (const cause why = stalls_.cause_of(index); why == cause::blocked) {
        ++found.blocked;
      } else {
        found.computing += why == cause::computes ? 1 : 0;
        if (kind == activity::active) ++(why == cause::computes ? found.active_computing : found.free);
        if (kind == activity::high_only) ++found.high_only;
      }
    }
    return found;
  }

  // A thread more than is needed waits for a CPU, and its fibers with it. So one comes only if the rest can't keep up.
  std::size_t shortfall(const census& threads, const backlog& waiting, clock::time_point now) const noexcept {
    const std::size_t workers = runtime_.size();
    if (threads.free >= workers || (threads.free != 0 && now - last_idle_ < tuning::overload_time)) return 0;
    if (threads.free == 0 || waiting.has_started || waiting.has_high) return workers - threads.free;
    // Queued jobs have no more right to a CPU than a long computation has, so they get only those that lie unused.
    return std::min(threads.blocked, workers - std::min(threads.free + threads.computing, workers));
  }

  // These spares are no searchers, so nobody else wakes them. They are bounded too, because `high` fibers may compute.
  void serve_high(const census& threads, clock::time_point now) noexcept {
    for (std::size_t index = runtime_.size(); index < runtime_.live().size(); ++index)
      if (threads_.activity_of(index) == activity::high_only && stalls_.cause_of(index) == cause::none)
        return runtime_[index].wake_thread();
    if (threads.high_only < runtime_.size()) call_spares(1, activity::high_only, now);
  }

  // No more threads need be free than the pool has workers. Of those, all but one may go if they mostly sleep.
  void look_for_surplus(std::size_t free) noexcept {
    review_.fewest_free = std::min(review_.fewest_free, free);
    review_.sum_of_asleep += runtime_.idle().sleeping();
    if (++review_.looks < tuning::looks_before_dismissal) return;
    const auto [looks, fewest_free, sum_of_asleep] = std::exchange(review_, {});
    // Rounding down keeps a thread unless the others could have done all its work, with a little to spare.
    const std::size_t unused = (sum_of_asleep - std::min<std::size_t>(sum_of_asleep, 1)) / looks;
    const std::size_t needed = std::clamp<std::size_t>(fewest_free - std::min(unused, fewest_free), 1, runtime_.size());
    if (fewest_free > needed)
      dismiss_spares(fewest_free - needed, activity::active, [](cause why) { return why == cause::none; });
  }

  void call_spares(std::size_t count, activity::kind as, clock::time_point now) noexcept try {
    for (; count > 0 && now >= retry_at_ && threads_.call_spare(as); --count) last_start_failed_ = false;
  } catch (const std::exception& error) {
    last_start_failed_ = true;
    retry_at_ = now + tuning::long_stall;
    if (!std::exchange(has_warned_, true))
      runtime_.observer->warn(message() << "can't start a spare worker (" << error.what()
                                        << "). Fibers wait until one can be started.");
  }

  // The lowest go first. They are the oldest, so a thread that was called for want of progress stays.
  void dismiss_spares(std::size_t count, activity::kind which, auto test) noexcept {
    for (std::size_t index = runtime_.size(); count > 0 && index < runtime_.live().size(); ++index)
      if (threads_.activity_of(index) == which && test(stalls_.cause_of(index)))
        threads_.change_activity(index, activity::inactive), --count;
  }

  runtime_state& runtime_;
  worker_threads& threads_;
  const stall_detector& stalls_;
  review review_;
  std::uint32_t naps_ = 0;
  clock::time_point last_idle_;
  clock::time_point retry_at_;
  bool last_start_failed_ = false;
  bool has_warned_ = false;
};

}  // namespace weft::detail
