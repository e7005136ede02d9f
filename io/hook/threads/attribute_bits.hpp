#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace weft::detail {

/// Reads an attribute back from one of libc's objects. No call does that, and glibc moves the bits between versions, so
/// they are found by comparing an object that has the attribute with one that hasn't.
template <class Object>
class attribute_bits {
 public:
  attribute_bits(const Object& with, const Object& without) noexcept {
    const auto set = std::bit_cast<words>(with), unset = std::bit_cast<words>(without);
    while (index_ + 1 < set.size() && set[index_] == unset[index_]) ++index_;
    mask_ = set[index_] ^ unset[index_];
    value_ = set[index_] & mask_;
  }

  bool are_set_in(const Object* object) const noexcept {
    return (__atomic_load_n(reinterpret_cast<const std::uint32_t*>(object) + index_, __ATOMIC_RELAXED) & mask_) ==
           value_;
  }

 private:
  using words = std::array<std::uint32_t, sizeof(Object) / 4>;

  std::size_t index_ = 0;
  std::uint32_t mask_ = 0, value_ = 0;
};

}  // namespace weft::detail
