// What weft relies on of moodycamel's queue: order, and a release that pairs with an acquire. Its own lock-free
// algorithm is not modelled.
#pragma once

#include <weft/detail/spin_lock.hpp>

namespace moodycamel {

struct ConcurrentQueueDefaultTraits {};

struct token {
  explicit token(auto&) {}
  bool valid() const { return true; }
};
using ProducerToken = token;
using ConsumerToken = token;

template <class Item, class Traits>
class ConcurrentQueue {
 public:
  bool enqueue(token&, Item item) {
    const std::lock_guard guard(lock_);
    items_.push_back(item);
    return true;
  }

  std::size_t try_dequeue_bulk(token&, Item* out, std::size_t most) {
    const std::lock_guard guard(lock_);
    const std::size_t count = std::min(most, items_.size());
    for (Item& each : std::span(out, count)) {
      each = items_.front();
      items_.pop_front();
    }
    return count;
  }

 private:
  weft::detail::spin_lock lock_;
  std::list<Item> items_;
};

}  // namespace moodycamel
