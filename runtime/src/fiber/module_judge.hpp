#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/src/base/message.hpp"

namespace weft::detail {

/// Says why the program or library that has `address` may need its thread, and nothing if it doesn't. Only weft::hook
/// knows that. `movable` is WEFT_MOVABLE_LIBRARIES.
using module_judge = void (*)(std::uintptr_t address, std::string_view movable, message& why) noexcept;
void set_module_judge(module_judge judge) noexcept;

}  // namespace weft::detail
