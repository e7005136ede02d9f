#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/src/base/message.hpp"

namespace weft::detail {

struct move_question {
  std::string_view movable;           // WEFT_MOVABLE_LIBRARIES
  bool names_program;                 // whether that does
  std::uintptr_t distance_to_thread;  // from the caller's thread-locals to those of the stuck thread
};

/// Says why the program or library that has `address` may need its thread, and nothing if it doesn't. Only weft::hook
/// knows that.
using module_judge = void (*)(std::uintptr_t address, const move_question& asked, message& why) noexcept;
void set_module_judge(module_judge judge) noexcept;

}  // namespace weft::detail
