// Stacks come from a few static buffers, in the place of mmap.
#pragma once

#include <array>
#include <optional>
#include <weft/options.hpp>

#include "runtime/src/stacks/stack.hpp"

namespace weft::detail {

inline constexpr std::size_t model_stack_size = 64 << 10;

/// So large that every stack starts at the same offset, and a schedule that failed replays exactly.
inline std::size_t page_size() { return SIZE_MAX; }

class stack_allocator {
 public:
  explicit stack_allocator(guard_kind) {}

  std::optional<stack> acquire(std::size_t /*size*/) {
    auto& buffer = buffers.at(taken_++);
    return stack{.top = buffer.end(), .bottom = buffer.begin(), .fence = buffer.begin()};
  }
  void release(const stack&) {}
  bool free_some_page_tables() { return false; }

 private:
  alignas(64) static inline std::array<std::array<std::byte, model_stack_size>, 16> buffers;
  std::size_t taken_ = 0;
};

}  // namespace weft::detail
