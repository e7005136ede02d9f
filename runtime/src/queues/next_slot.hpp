#pragma once

#include <weft/detail/atomic.hpp>
#include <weft/detail/runnable.hpp>

namespace weft::detail {

/// The fiber that was just woken or made way for, and runs next while what the last one wrote is still in the cache.
/// Only the owner fills the slot; anyone may empty it.
class next_slot {
 public:
  bool empty() const noexcept { return item_.load(relaxed) == nullptr; }

  /// For the owner, when the slot is empty. Release: pairs with the acquire in take().
  void fill(runnable* item) noexcept { item_.store(item, release); }

  runnable* take() noexcept { return item_.exchange(nullptr, acquire); }

  /// For an owner that has no thieves.
  runnable* take_unshared() noexcept {
    runnable* const item = item_.load(relaxed);
    item_.store(nullptr, relaxed);
    return item;
  }

 private:
  atomic<runnable*> item_{nullptr};
};

}  // namespace weft::detail
