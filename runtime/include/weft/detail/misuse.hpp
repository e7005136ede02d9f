#pragma once

namespace weft::detail {

/// Aborts with a message that names the mistake and the fiber that made it.
[[noreturn, gnu::cold]] void misuse(const char* what) noexcept;

}  // namespace weft::detail
