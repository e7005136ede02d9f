#pragma once

#include <cstddef>
#include <mutex>
#include <weft/detail/atomic.hpp>
#include <weft/detail/linked_list.hpp>
#include <weft/detail/runnable.hpp>
#include <weft/detail/spin_lock.hpp>

namespace weft::detail {

/// Fibers that have stepped aside for a child. The owner takes the newest, so a tree of spawns runs depth first on a
/// few warm stacks. Thieves take the oldest, which has the most work left under it.
class paused_parents {
 public:
  /// It lives on the parent's stack, so a push can't fail.
  struct place {
    runnable& parent;
    list_hook<place> hook{};
  };

  /// Without thieves it needs no lock.
  explicit paused_parents(bool has_thieves) noexcept : has_thieves_(has_thieves) {}

  /// These never do.
  std::size_t size() const noexcept { return size_.load(relaxed); }
  bool empty() const noexcept { return size() == 0; }

  void push(place& newest) noexcept {
    const auto guard = hold();
    places_.push_back(newest);
    size_.store(size() + 1, relaxed);
  }

  /// Null if there is none.
  runnable* take_newest() noexcept {
    const auto guard = hold();
    return take(places_.back());
  }
  runnable* take_oldest() noexcept {
    const auto guard = hold();
    return take(places_.front());
  }

 private:
  std::unique_lock<spin_lock> hold() noexcept {
    return has_thieves_ ? std::unique_lock(lock_) : std::unique_lock<spin_lock>();
  }

  runnable* take(place* chosen) noexcept {
    if (!chosen) return nullptr;
    places_.erase(*chosen);
    size_.store(size() - 1, relaxed);
    return &chosen->parent;
  }

  const bool has_thieves_;
  spin_lock lock_;
  atomic<std::size_t> size_{0};
  linked_list<place> places_;
};

}  // namespace weft::detail
