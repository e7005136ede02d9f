// The library is taken on trust. This one only checks that nobody asks for more than there is.
#pragma once

#include <algorithm>
#include <array>

#include "tests/model/model.hpp"

namespace moodycamel {

struct ConcurrentQueueDefaultTraits {
  static constexpr std::size_t BLOCK_SIZE = 2;
};

struct ProducerToken {
  explicit ProducerToken(auto& /*queue*/) {}
  bool valid() const { return true; }
};

template <class Item, class Traits>
class ConcurrentQueue {
 public:
  explicit ConcurrentQueue(std::size_t /*capacity*/) {}

  bool enqueue(ProducerToken& /*token*/, Item item) { return items_.at(pushed_++) = item, true; }
  std::size_t try_dequeue_bulk_from_producer(ProducerToken& /*token*/, Item* into, std::size_t most) {
    RL_ASSERT(popped_ + most <= pushed_);
    std::copy_n(&items_.at(popped_), most, into);
    return popped_ += most, most;
  }

 private:
  std::array<Item, 16> items_{};
  std::size_t pushed_ = 0, popped_ = 0;
};

}  // namespace moodycamel
