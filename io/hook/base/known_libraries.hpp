#pragma once

#include <cstdint>

namespace weft::detail {

struct fiber;

/// What a library's calls can bear.
enum class treatment : std::uint8_t {
  ordinary,
  uninterrupted,  // they park, but no deadline or cancel fails them
  blocking,       // the same, and they keep their thread
};

/// For the library that `caller` lies in. `self` is the calling fiber.
treatment treatment_of(const fiber& self, const void* caller) noexcept;

}  // namespace weft::detail
