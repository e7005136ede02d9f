#pragma once

#include <cstdint>

namespace weft::detail {

/// For the thread that left nobody awake, with the thread registry's activity as it left it. If nothing can ever run
/// again, this logs a dump and aborts.
void look_for_deadlock(std::uint64_t activity) noexcept;

}  // namespace weft::detail
