#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::detail {

/// Random enough to be fair, in one word and a few cycles.
class quick_random {
 public:
  constexpr quick_random() noexcept = default;

  /// `limit` is from 1 to 2^32.
  std::size_t below(std::size_t limit) noexcept {
    state_ += 0x9E37'79B9'7F4A'7C15;
    // The address sets apart the sequences of different fibers, which all start from zero.
    std::uint64_t mixed = state_ ^ reinterpret_cast<std::uintptr_t>(this);
    mixed = (mixed ^ mixed >> 32) * 0xD6E8'FEB8'6659'FD93;
    mixed = (mixed ^ mixed >> 32) * 0xD6E8'FEB8'6659'FD93;
    return (mixed >> 32) * limit >> 32;
  }

 private:
  std::uint64_t state_ = 0;
};

}  // namespace weft::detail
