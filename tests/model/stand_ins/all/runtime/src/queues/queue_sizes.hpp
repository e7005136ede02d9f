#pragma once

#include <cstdint>

namespace weft::detail {

inline constexpr std::uint32_t ring_size = 2;
inline constexpr std::uint32_t refill_size = 2;
inline constexpr std::uint32_t widest_fork = 2;

}  // namespace weft::detail
