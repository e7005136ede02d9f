// The models put smaller ones in their place, so that a few items fill a ring.
#pragma once

#include <cstdint>

namespace weft::detail {

inline constexpr std::uint32_t ring_size = 256;

/// How many items move from a list to the ring at once. Each costs a cache miss under the list's lock.
inline constexpr std::uint32_t refill_size = 32;

/// A turn that spawns more than this many jobs has made a batch, and not a node of a tree.
inline constexpr std::uint32_t widest_fork = 16;

}  // namespace weft::detail
