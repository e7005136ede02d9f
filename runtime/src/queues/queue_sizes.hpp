// The models put smaller ones in their place, so that a few items fill a ring.
#pragma once

#include <cstdint>

namespace weft::detail {

inline constexpr std::uint32_t ring_size = 256;

/// How many items move from a list to the ring at once. Each costs a cache miss under the list's lock, and each job
/// that is let in may spawn many more.
inline constexpr std::uint32_t refill_size = 32;

}  // namespace weft::detail
