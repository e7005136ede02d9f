// Whether a fiber's interruptible waits must fail. Only the fiber itself works that out.
#pragma once

#include <algorithm>
#include <memory>
#include <system_error>
#include <weft/clock.hpp>

#include "runtime/src/fiber/fiber.hpp"
#include "runtime/src/wait/shared_deadline.hpp"

namespace weft::detail {

/// What can interrupt a fiber where it now stands.
struct interrupt_sources {
  clock::time_point deadline = never;
  bool can_cancel = true;  // false under a shield
};

inline interrupt_sources interrupt_sources_of(const fiber& self) noexcept {
  clock::time_point earliest = never;
  for (const interrupt_scope* scope = self.scope; scope; scope = scope->outer()) {
    if (scope->is_shield()) return {earliest, false};
    earliest = std::min(earliest, scope->when());
  }
  return {self.inherited ? std::min(earliest, self.inherited->earliest()) : earliest, true};
}

/// It calls nothing. False only means that pending_interrupt() has to be asked.
inline bool is_surely_uninterrupted(const fiber& self) noexcept {
  if (self.cancelled.load(relaxed) != std::errc{}) return false;
  if (!self.scope && !self.inherited) [[likely]]
    return true;
  return self.horizon.is_surely_ahead(interrupt_sources_of(self).deadline);
}

std::errc find_interrupt(const fiber& self) noexcept;

/// The reason that an interruptible wait would fail with now, or zero.
inline std::errc pending_interrupt(const fiber& self) noexcept {
  if (!self.scope && !self.inherited) [[likely]]
    return self.cancelled.load(acquire);
  return find_interrupt(self);
}

inline bool is_interrupt(std::error_code error) noexcept {
  return error == std::errc::timed_out || error == std::errc::operation_canceled;
}

/// The deadline that a child of the caller inherits, or null.
std::shared_ptr<shared_deadline> deadline_for_children();

}  // namespace weft::detail
