#pragma once

#include <cxxabi.h>

namespace weft::detail {

/// The C++ runtime's per-thread state of exceptions, as the Itanium ABI lays it out.
struct exception_state {
  void* caught = nullptr;
  unsigned uncaught = 0;

  [[gnu::noinline]] static exception_state& of_this_thread() noexcept {
    auto* state = reinterpret_cast<exception_state*>(abi::__cxa_get_globals());
    // A side effect, so that the compiler can't keep the answer across a switch.
    asm volatile("" : "+r"(state));
    return *state;
  }
};

}  // namespace weft::detail
