#pragma once

#include "runtime/src/fiber/opaque_fiber.hpp"

namespace weft::detail {

/// As weft::unhooked, but it never makes a thread's record, and so takes no lock and works in a signal handler.
class hook_off {
 public:
  hook_off() noexcept {
    if (self_) ++fields_of(*self_).unhooked;
  }
  hook_off(const hook_off&) = delete;
  hook_off& operator=(const hook_off&) = delete;
  ~hook_off() {
    if (self_) --fields_of(*self_).unhooked;
  }

 private:
  fiber* const self_ = current_fiber_if_any();
};

}  // namespace weft::detail
