#pragma once

#include <cstddef>

namespace weft::detail {

struct stack_slab;

/// Where one stack lies. It grows down from `top` to `bottom`.
struct stack {
  std::byte* top = nullptr;
  std::byte* bottom = nullptr;
  std::byte* fence = nullptr;  // the low end of the guard that an overflow runs into
  stack_slab* slab = nullptr;

  std::size_t size() const noexcept { return static_cast<std::size_t>(top - bottom); }
};

}  // namespace weft::detail
