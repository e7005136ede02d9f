// Whether a fiber's interruptible waits must fail. Only the fiber itself works that out.
#pragma once

#include <memory>
#include <system_error>
#include <weft/clock.hpp>

#include "runtime/src/fiber/fiber.hpp"

namespace weft::detail {

/// What can interrupt a fiber where it now stands.
struct interrupt_sources {
  clock::time_point deadline = never;
  bool can_cancel = true;  // false under a shield
};

interrupt_sources interrupt_sources_of(const fiber& self) noexcept;
std::errc find_interrupt(const fiber& self) noexcept;

/// The reason that an interruptible wait would fail with now, or zero.
inline std::errc pending_interrupt(const fiber& self) noexcept {
  if (!self.scope && !self.inherited) [[likely]]
    return self.cancelled.load(acquire);
  return find_interrupt(self);
}

/// The deadline that a child of the caller inherits, or null.
std::shared_ptr<shared_deadline> deadline_for_children();

}  // namespace weft::detail
