#pragma once

#include <cstdint>
#include <memory>
#include <vector>
#include <weft/fiber_local.hpp>

namespace weft::detail {

/// One fiber's values of every fiber_local that it has used. The low half of a key is its slot. The high half tells
/// it from earlier fiber_locals that had the slot, whose values may still be here.
class local_values {
 public:
  local_value* find(std::uint64_t key) const noexcept {
    local_value* found = slot_of(key) < slots_.size() ? slots_[slot_of(key)] : nullptr;
    return found && found->key == key ? found : nullptr;
  }

  local_value& insert(std::uint64_t key, std::unique_ptr<local_value> made);
  /// The destructors may wait, and may use other fiber_locals.
  void clear() noexcept;

 private:
  static std::size_t slot_of(std::uint64_t key) noexcept { return key & UINT32_MAX; }

  std::vector<local_value*> slots_;
  linked_list<local_value> latest_first_;
  const local_value* dying_ = nullptr;
  std::size_t made_ = 0;
};

}  // namespace weft::detail
