// The shipped constants, but a few items fill a ring.
#pragma once

#define ring_size shipped_ring_size
#define widest_fork shipped_widest_fork
#include_next "runtime/src/base/tuning.hpp"
#undef ring_size
#undef widest_fork

namespace weft::detail::tuning {

inline constexpr std::uint32_t ring_size = 2;
inline constexpr std::uint32_t widest_fork = 2;

}  // namespace weft::detail::tuning
