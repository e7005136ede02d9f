// Which workers search, and which sleep. It makes no system call: where a sleeper has to be woken, the caller is told
// which.
//
// No wake-up is lost, because both sides write, fence, and then read what the other wrote:
//
//   whoever has new work                    a worker that found none
//     queues it                               fall_asleep(): stops searching, joins the sleepers, fences
//     fences, and call_searcher() wakes       looks once more at every queue that has been offered, and
//       a sleeper unless somebody searches      if one has work, calls call_searcher() itself
//
// A searcher that does find work calls call_searcher() if it was the last, for whatever it left behind.
//
// There is no lock, because every worker that naps comes here, and all would wait for a holder that has lost its CPU.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <weft/detail/atomic.hpp>

#include "runtime/src/base/cpu.hpp"
#include "runtime/src/base/tuning.hpp"
#include "runtime/src/dispatch/worker_set.hpp"

namespace weft::detail {

class idle_workers {
 public:
  static constexpr std::size_t nobody = SIZE_MAX;

  /// `most` counts the spares too.
  idle_workers(std::size_t workers, std::size_t most) : workers_(workers), most_(most), sleepers_(most) {}

  /// For a spare that becomes active or inactive. It is awake, and isn't searching.
  void join() noexcept { workers_.fetch_add(1, relaxed); }
  void leave() noexcept { workers_.fetch_sub(1, relaxed); }

  /// Whether any worker other than the caller, which is awake, is awake too.
  bool others_awake() const noexcept { return sleeping() + 1 < workers_.load(relaxed); }
  bool any_asleep() const noexcept { return sleeping() != 0; }
  bool any_idle() const noexcept { return any_asleep() || searching_.load(relaxed) != 0; }

  /// How often a worker has fallen asleep. It wraps round.
  std::uint32_t naps() const noexcept { return static_cast<std::uint32_t>(counts_.load(relaxed) / one_nap); }
  /// It may still count one that is just being called.
  std::size_t sleeping() const noexcept { return counts_.load(relaxed) % one_nap; }

  /// Fails if half the workers, or a few, search already.
  bool start_search() noexcept {
    if (2 * searching_.load(relaxed) >= std::min(workers_.load(relaxed), 2 * tuning::most_searchers)) return false;
    searching_.fetch_add(1, relaxed);
    return true;
  }

  /// For a searcher that found work. Returns whether it was the last. Release: pairs with the fence that the last
  /// makes when it stops, so that one sees what this one has left in its queue.
  bool stop_search() noexcept { return searching_.fetch_sub(1, release) == 1; }

  /// Makes a sleeper a searcher unless there is one already, and returns who has to be woken. The caller has fenced.
  /// It takes `preferred` if that sleeps, and otherwise the first, so light work stays on a few warm workers.
  std::size_t call_searcher(std::size_t preferred = 0) noexcept {
    return is_searcher_wanted() ? call_sleeper(preferred) : nobody;
  }

  void fall_asleep(std::size_t self, bool was_searching) noexcept {
    counts_.fetch_add(one_nap + 1, relaxed);
    sleepers_.add(self);
    if (was_searching) searching_.fetch_sub(1, relaxed);
    full_fence();
  }

  /// For a worker that has fallen asleep: whether it has been made a searcher since. If so, it has been counted as one.
  bool was_called(std::size_t self) const noexcept { return !sleepers_.has(self); }

  /// Returns the same.
  bool wake_up(std::size_t self) noexcept { return was_called(self) || !remove(self); }

 private:
  static constexpr std::uint64_t one_nap = std::uint64_t{1} << 32;

  bool is_searcher_wanted() const noexcept { return searching_.load(relaxed) == 0 && any_asleep(); }

  [[gnu::noinline]] std::size_t call_sleeper(std::size_t preferred) noexcept {
    do {
      std::size_t chosen = preferred, no_searchers = 0;
      auto choose = [&](std::size_t first) { return chosen = first, true; };
      if (!sleepers_.has(preferred) && !sleepers_.any_of(0, most_, choose)) break;
      if (!searching_.compare_exchange_strong(no_searchers, 1, relaxed, relaxed)) break;
      if (remove(chosen)) return chosen;
      // It has woken by itself. Others may have left their work to the searcher that it was to be.
      stop_search();
      full_fence();
    } while (is_searcher_wanted());
    return nobody;
  }

  bool remove(std::size_t sleeper) noexcept {
    const bool was_asleep = sleepers_.remove(sleeper);
    if (was_asleep) counts_.fetch_sub(1, relaxed);
    return was_asleep;
  }

  atomic<std::size_t> workers_;
  const std::size_t most_;
  worker_set sleepers_;
  alignas(cache_line) atomic<std::size_t> searching_{0};
  atomic<std::uint64_t> counts_{0};  // of naps, and below one_nap, of sleepers
};

}  // namespace weft::detail
