// Which workers search, which sleep, and which sleeper watches for stuck ones. It makes no system call: where a
// sleeper has to be woken, the caller is told which.
//
// No wake-up is lost, because both sides write, fence, and then read what the other wrote:
//
//   whoever has new work                    a worker that found none
//     queues it                               fall_asleep(): stops searching, joins the sleepers, fences
//     call_searcher(): fences, and wakes      looks at every queue once more, and if one has work,
//       a sleeper unless somebody searches      calls call_searcher() itself
//
// A searcher that does find work calls call_searcher() if it was the last, for whatever it left behind.
//
// The watch: while some workers are awake and some asleep, one sleeper is the watcher, and wakes on a timer.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>
#include <weft/detail/atomic.hpp>
#include <weft/detail/spin_lock.hpp>

#include "runtime/src/base/cpu.hpp"

namespace weft::detail {

class idle_workers {
 public:
  static constexpr std::size_t nobody = SIZE_MAX;

  enum class role : std::uint8_t { sleeper, watcher, searcher };

  explicit idle_workers(std::size_t workers) : workers_(workers) { sleepers_.reserve(workers); }

  /// Whether any worker other than the caller, which is awake, is awake too.
  bool others_awake() const noexcept { return sleeping_.load(relaxed) + 1 < workers_; }
  bool any_asleep() const noexcept { return sleeping_.load(relaxed) != 0; }

  /// Fails if half the workers search already: more would only fight over the same queues.
  bool start_search() noexcept {
    if (2 * searching_.load(relaxed) >= workers_) return false;
    searching_.fetch_add(1, relaxed);
    return true;
  }

  /// For a searcher that found work. Returns whether it was the last. Release: pairs with the fence that the last
  /// makes when it stops, so that one sees what this one has left in its queue.
  bool stop_search() noexcept { return searching_.fetch_sub(1, release) == 1; }

  /// Makes a sleeper a searcher unless there is one already, and returns who has to be woken.
  std::size_t call_searcher() noexcept {
    full_fence();
    if (searching_.load(relaxed) != 0 || sleeping_.load(relaxed) == 0) return nobody;
    const std::lock_guard guard(lock_);
    if (searching_.load(relaxed) != 0 || sleepers_.empty()) return nobody;
    // The latest to fall asleep has the warmest cache. The watcher is left to its watch if there is a choice.
    const std::size_t from_end = sleepers_.back() == watcher_ && sleepers_.size() > 1 ? 2 : 1;
    const std::size_t chosen = sleepers_[sleepers_.size() - from_end];
    remove(chosen);
    searching_.fetch_add(1, relaxed);
    return chosen;
  }

  role fall_asleep(std::size_t self, bool was_searching) noexcept {
    std::unique_lock guard(lock_);
    sleepers_.push_back(self);
    sleeping_.store(sleepers_.size(), relaxed);
    if (was_searching) searching_.fetch_sub(1, relaxed);
    if (watcher_ == nobody && sleepers_.size() < workers_) watcher_ = self;
    const role taken = watcher_ == self ? role::watcher : role::sleeper;
    guard.unlock();
    full_fence();
    return taken;
  }

  /// For a worker that has fallen asleep and was woken: what is wanted of it.
  role role_of(std::size_t self) noexcept {
    const std::lock_guard guard(lock_);
    if (watcher_ == self) return role::watcher;
    return is_asleep(self) ? role::sleeper : role::searcher;
  }

  /// Ends the caller's watch if every worker sleeps, so that nothing ticks.
  void end_watch_if_all_asleep(std::size_t self) noexcept {
    const std::lock_guard guard(lock_);
    if (watcher_ == self && sleepers_.size() == workers_) watcher_ = nobody;
  }

  struct duties {
    bool searching;           // it was called as a searcher
    std::size_t new_watcher;  // has to be woken before this worker runs a fiber, which may never give the thread back
  };

  duties wake_up(std::size_t self) noexcept {
    const std::lock_guard guard(lock_);
    const bool called = !is_asleep(self);
    if (!called) remove(self);
    if (watcher_ != nobody || sleepers_.empty()) return {called, nobody};
    watcher_ = sleepers_.front();
    return {called, watcher_};
  }

 private:
  bool is_asleep(std::size_t worker) const noexcept {
    return std::find(sleepers_.rbegin(), sleepers_.rend(), worker) != sleepers_.rend();
  }

  void remove(std::size_t worker) noexcept {
    sleepers_.erase(std::find(sleepers_.rbegin(), sleepers_.rend(), worker).base() - 1);
    sleeping_.store(sleepers_.size(), relaxed);
    if (watcher_ == worker) watcher_ = nobody;
  }

  const std::size_t workers_;
  alignas(cache_line) atomic<std::size_t> searching_{0};
  atomic<std::size_t> sleeping_{0};
  spin_lock lock_;
  std::vector<std::size_t> sleepers_;
  std::size_t watcher_ = nobody;
};

}  // namespace weft::detail
