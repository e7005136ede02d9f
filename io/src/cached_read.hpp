#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "runtime/src/poll/descriptor.hpp"

namespace weft::detail {

/// Fills the buffer, or reads to the end of the file, from the page cache alone. Gives nothing if that is not possible.
/// Not for O_DIRECT, with which the kernel would wait for the disk all the same.
std::optional<std::size_t> read_if_cached(descriptor_key key, std::span<std::byte> into, std::uint64_t offset) noexcept;

}  // namespace weft::detail
