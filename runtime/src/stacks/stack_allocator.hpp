#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>
#include <weft/detail/linked_list.hpp>
#include <weft/detail/spin_lock.hpp>
#include <weft/options.hpp>

#include "runtime/src/stacks/stack.hpp"
#include "runtime/src/stacks/stack_guards.hpp"

namespace weft::detail {

/// One mapping that holds stacks of one size, each above its guard.
struct stack_slab {
  list_hook<stack_slab> hook;  // listed while it has a free slot
  guard_layout layout{};
  installed_guards guards;
  std::vector<std::uint16_t> free_slots;
};

/// Address space for stacks. A stack costs memory only for the pages that are touched, until it is released.
class stack_allocator {
 public:
  /// `kind` is not `automatic`.
  explicit stack_allocator(guard_kind kind) noexcept : kind_(kind) {}

  /// `size` is a whole number of pages. Gives nothing when address space or mappings have run out.
  std::optional<stack> acquire(std::size_t size) noexcept;
  /// Gives its pages back to the kernel, and with the last stack of a slab, the slab.
  void release(const stack& unused) noexcept;

 private:
  struct size_class {
    linked_list<stack_slab> with_room;
    std::size_t slots = 0;
  };

  stack_slab* map_slab(std::size_t size, std::size_t wanted) const;

  guard_kind kind_;
  spin_lock lock_;
  std::map<std::size_t, size_class> classes_;
};

}  // namespace weft::detail
