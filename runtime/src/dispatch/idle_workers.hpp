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
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>
#include <weft/detail/atomic.hpp>
#include <weft/detail/linked_list.hpp>
#include <weft/detail/spin_lock.hpp>

#include "runtime/src/base/cpu.hpp"

namespace weft::detail {

class idle_workers {
 public:
  static constexpr std::size_t nobody = SIZE_MAX;

  /// `most` counts the spares too.
  idle_workers(std::size_t workers, std::size_t most) : workers_(workers), places_(most) {}

  /// For a spare that goes on or off duty. It is awake, and isn't searching.
  void join() noexcept { workers_.fetch_add(1, relaxed); }
  void leave() noexcept { workers_.fetch_sub(1, relaxed); }

  /// Whether any worker other than the caller, which is awake, is awake too.
  bool others_awake() const noexcept { return sleeping_.load(relaxed) + 1 < workers_.load(relaxed); }
  bool any_asleep() const noexcept { return sleeping_.load(relaxed) != 0; }
  bool any_idle() const noexcept { return any_asleep() || searching_.load(relaxed) != 0; }

  /// How often a worker has fallen asleep. It wraps round.
  std::uint32_t naps() const noexcept { return naps_.load(relaxed); }
  std::size_t sleeping() const noexcept { return sleeping_.load(relaxed); }

  /// Fails if half the workers, or a few, search already: more would only fight over the same queues.
  bool start_search() noexcept {
    if (2 * searching_.load(relaxed) >= std::min(workers_.load(relaxed), 2 * most_searchers)) return false;
    searching_.fetch_add(1, relaxed);
    return true;
  }

  /// For a searcher that found work. Returns whether it was the last. Release: pairs with the fence that the last
  /// makes when it stops, so that one sees what this one has left in its queue.
  bool stop_search() noexcept { return searching_.fetch_sub(1, release) == 1; }

  /// Makes a sleeper a searcher unless there is one already, and returns who has to be woken. The caller has fenced.
  std::size_t call_searcher() noexcept {
    if (searching_.load(relaxed) != 0 || sleeping_.load(relaxed) == 0) return nobody;
    const std::lock_guard guard(lock_);
    if (searching_.load(relaxed) != 0 || sleepers_.empty()) return nobody;
    place& chosen = *sleepers_.back();  // the latest to fall asleep has the warmest cache
    searching_.fetch_add(1, relaxed);
    remove(chosen);
    return static_cast<std::size_t>(&chosen - places_.data());
  }

  void fall_asleep(std::size_t self, bool was_searching) noexcept {
    std::unique_lock guard(lock_);
    sleepers_.push_back(places_[self]);
    places_[self].is_listed.store(true, relaxed);
    sleeping_.store(sleeping() + 1, relaxed);
    naps_.store(naps() + 1, relaxed);
    if (was_searching) searching_.fetch_sub(1, relaxed);
    guard.unlock();
    full_fence();
  }

  /// For a worker that has fallen asleep: whether it has been made a searcher since.
  // Acquire: pairs with remove(), so it is counted among the searchers before it stops being one.
  bool was_called(std::size_t self) const noexcept { return !places_[self].is_listed.load(acquire); }

  /// Returns the same.
  bool wake_up(std::size_t self) noexcept {
    if (was_called(self)) return true;
    const std::lock_guard guard(lock_);
    const bool called = was_called(self);
    if (!called) remove(places_[self]);
    return called;
  }

 private:
  static constexpr std::size_t most_searchers = 4;

  struct alignas(cache_line) place {
    list_hook<place> hook;
    atomic<bool> is_listed{false};
  };

  void remove(place& sleeper) noexcept {
    sleepers_.erase(sleeper);
    sleeping_.store(sleeping() - 1, relaxed);
    sleeper.is_listed.store(false, release);
  }

  atomic<std::size_t> workers_;
  std::vector<place> places_;
  alignas(cache_line) atomic<std::size_t> searching_{0};
  atomic<std::size_t> sleeping_{0};
  atomic<std::uint32_t> naps_{0};
  spin_lock lock_;
  linked_list<place> sleepers_;
};

}  // namespace weft::detail
