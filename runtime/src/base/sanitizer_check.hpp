#pragma once

namespace weft::detail {

/// Says so, once, if the program has a sanitizer that this build of weft doesn't tell of its switches.
void warn_of_unknown_sanitizer() noexcept;

}  // namespace weft::detail
