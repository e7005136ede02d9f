// What the hook knows of calls of dlopen and dlclose.
#pragma once

#include <cstdint>

namespace weft::detail {

/// Changes whenever a library is about to be loaded or unloaded.
std::uint32_t loader_calls() noexcept;
bool has_used_loader() noexcept;

/// Whether the caller runs in a library's constructor or destructor, under the loader's lock.
bool is_beneath_loader() noexcept;

}  // namespace weft::detail
