#include "sync/src/element_queue.hpp"

#include <algorithm>
#include <new>
#include <utility>

namespace weft::detail {
namespace {

constexpr std::size_t ring_bytes = 2048;

}  // namespace

element_queue::element_queue(const element_type& type, std::size_t capacity) noexcept
    : type_(type),
      ring_slots_(static_cast<std::uint32_t>(std::min(capacity, std::max<std::size_t>(ring_bytes / type.size, 4)))) {}

element_queue::~element_queue() {
  while (size_ > 0) pop();
  while (first_) drop_ring();
}

void element_queue::add_ring() {
  void* memory = ::operator new(alignment() + ring_slots_ * type_.size, std::align_val_t{alignment()});
  ring* added = new (memory) ring;
  (last_ ? last_->next : first_) = added;
  last_ = added;
}

void element_queue::drop_ring() noexcept {
  ::operator delete(std::exchange(first_, first_->next), std::align_val_t{alignment()});
}

}  // namespace weft::detail
