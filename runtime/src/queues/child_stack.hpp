#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>
#include <weft/detail/atomic.hpp>
#include <weft/detail/runnable.hpp>
#include <weft/detail/spin_lock.hpp>

#include "runtime/src/base/tuning.hpp"

namespace weft::detail {

/// What is left of the tree of spawns that a worker is in: children that their parent waits for, and parents that have
/// paused for a `child_first` child. The owner takes the newest, so the tree runs depth first on a few stacks. Thieves
/// take the oldest, which has the most work under it.
class child_stack {
 public:
  // For any thread.

  std::size_t size() const noexcept { return size_.load(relaxed); }
  bool empty() const noexcept { return size() == 0; }
  /// Whether it has more than one paused parent, which the owner is about to resume.
  bool has_surplus() const noexcept { return size() > 1 || jobs_.load(relaxed) != 0; }
  /// How many time slices the tree has had. An item that is taken from the bottom takes the number along.
  std::uint16_t age() const noexcept { return age_.load(relaxed); }

  /// Null if there is none.
  runnable* take_oldest() noexcept {
    if (empty()) return nullptr;
    const std::lock_guard guard(lock_);
    if (empty()) return nullptr;
    runnable& oldest = count_out(*at(0));
    ++bottom_;
    oldest.tree_age = age();
    return &oldest;
  }

  /// Empties the stack into one item that can be queued: `top` if that isn't null, or else the newest.
  runnable* suspend(runnable* top) noexcept {
    if (empty()) return top;
    const std::lock_guard guard(lock_);
    if (empty()) return top;
    if (!top) top = &pop();
    runnable_list rest;
    while (!empty()) rest.push(pop());
    top->rest_of_tree = rest.front();
    top->tree_age = std::max<std::uint16_t>(age(), 1);
    return top;
  }

  // For the owner.

  void set_age(std::uint16_t slices) noexcept { age_.store(slices, relaxed); }
  /// For an empty stack, and an item that has come out of a queue with an age.
  void resume(runnable& top) noexcept {
    set_age(std::exchange(top.tree_age, 0));
    if (!top.rest_of_tree) return;
    const std::lock_guard guard(lock_);
    std::size_t count = 0;
    std::uint32_t jobs = 0;
    for (runnable* item = std::exchange(top.rest_of_tree, nullptr); item; item = item->next, ++count) {
      --bottom_;
      at(0) = item;
      if (!item->started) ++jobs;
    }
    size_.store(count, relaxed);
    jobs_.store(jobs, relaxed);
  }

  /// It goes under the `older_siblings` at the top, so that those start first. Returns false if the stack is full.
  bool push(runnable& item, std::size_t older_siblings = 0) noexcept {
    const std::lock_guard guard(lock_);
    std::size_t height = size();
    if (height == items_.size()) return false;
    size_.store(height + 1, relaxed);
    if (!item.started) jobs_.store(jobs_.load(relaxed) + 1, relaxed);
    for (; older_siblings != 0 && height != 0; --older_siblings, --height) at(height) = at(height - 1);
    at(height) = &item;
    return true;
  }
  runnable* take_newest() noexcept {
    const std::lock_guard guard(lock_);
    return empty() ? nullptr : &pop();
  }
  /// Up to `most` of the jobs that lie above every paused parent, in the order that they would have started.
  runnable_list take_top_jobs(std::size_t most) noexcept {
    const std::lock_guard guard(lock_);
    runnable_list taken;
    while (taken.size() < most && !empty() && !at(size() - 1)->started) taken.push(pop());
    return taken;
  }

 private:
  runnable*& at(std::size_t height) noexcept { return items_[(bottom_ + height) % items_.size()]; }
  runnable& pop() noexcept { return count_out(*at(size() - 1)); }
  runnable& count_out(runnable& item) noexcept {
    size_.store(size() - 1, relaxed);
    if (!item.started) jobs_.store(jobs_.load(relaxed) - 1, relaxed);
    return item;
  }

  spin_lock lock_;
  atomic<std::uint16_t> age_{0};
  atomic<std::uint32_t> jobs_{0};
  atomic<std::size_t> size_{0};
  std::size_t bottom_ = 0;
  std::array<runnable*, tuning::ring_size> items_{};
};

}  // namespace weft::detail
