#pragma once

#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// The fiber that was just woken, and runs next while what its waker wrote is still in the cache. Only the owner fills
/// the slot; anyone may empty it.
template <class Item>
class next_slot {
 public:
  bool empty() const noexcept { return item_.load(relaxed) == Item{}; }

  /// For the owner, when the slot is empty. Release: pairs with the acquire in take().
  void fill(Item item) noexcept { item_.store(item, release); }

  Item take() noexcept { return item_.exchange(Item{}, acquire); }

  /// For an owner that has no thieves.
  Item take_unshared() noexcept {
    const Item item = item_.load(relaxed);
    item_.store(Item{}, relaxed);
    return item;
  }

 private:
  atomic<Item> item_{Item{}};
};

}  // namespace weft::detail
