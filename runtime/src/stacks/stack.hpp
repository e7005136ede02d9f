#pragma once

#include <cstddef>

namespace weft::detail {

class movable_guard;
struct stack_slab;

/// Where one stack lies. It grows down from `top` to `bottom`.
struct stack {
  movable_guard* guard = nullptr;  // null if it has a guard for good
  std::byte* top = nullptr;
  std::byte* bottom = nullptr;
  std::byte* fence = nullptr;        // the low end of the guard that an overflow runs into
  std::byte* first_frame = nullptr;  // where its frames begin, at or a little below `top`
  stack_slab* slab = nullptr;

  std::size_t size() const noexcept { return static_cast<std::size_t>(top - bottom); }
};

}  // namespace weft::detail
