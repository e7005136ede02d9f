#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::detail {

/// Random enough to be fair, in one word and a few cycles.
class quick_random {
 public:
  constexpr quick_random() noexcept = default;
  explicit constexpr quick_random(std::uint64_t seed) noexcept : state_(seed) {}
  /// Different for each object that is alive.
  explicit quick_random(const void* owner) noexcept : state_(reinterpret_cast<std::uintptr_t>(owner)) {}

  std::uint64_t next() noexcept {
    std::uint64_t mixed = state_ += 0x9E37'79B9'7F4A'7C15;
    mixed = (mixed ^ mixed >> 32) * 0xD6E8'FEB8'6659'FD93;
    return (mixed ^ mixed >> 32) * 0xD6E8'FEB8'6659'FD93;
  }

  /// `limit` is from 1 to 2^32.
  std::size_t below(std::size_t limit) noexcept { return (next() >> 32) * limit >> 32; }

 private:
  std::uint64_t state_ = 0;
};

}  // namespace weft::detail
