// Whether a fiber's interruptible waits must fail. Only the fiber itself works that out.
//
// Each wait that does fail gets a number, which rises across the process, and a fiber remembers its latest. Joining a
// child takes on the child's number if that is higher. So a lease can tell whether its holder, or anyone who worked for
// it, has been interrupted since the loan began. A wait that succeeds pays nothing for this.
#pragma once

#include <algorithm>
#include <memory>
#include <system_error>
#include <weft/clock.hpp>

#include "runtime/src/fiber/opaque_fiber.hpp"
#include "runtime/src/wait/shared_deadline.hpp"

namespace weft::detail {

/// What can interrupt a fiber where it now stands.
struct interrupt_sources {
  clock::time_point deadline = never;
  bool can_cancel = true;  // false under a shield
};

inline interrupt_sources interrupt_sources_of(const fiber& self) noexcept {
  clock::time_point earliest = never;
  for (const interrupt_scope* scope = fields_of(self).scope; scope; scope = scope->outer()) {
    if (scope->is_shield()) return {earliest, false};
    earliest = std::min(earliest, scope->when());
  }
  const shared_deadline* const inherited = fields_of(self).inherited_deadline;
  return {inherited ? std::min(earliest, inherited->earliest()) : earliest, true};
}

/// It calls nothing. False only means that pending_interrupt() has to be asked.
inline bool is_surely_uninterrupted(const fiber& self) noexcept {
  const fiber_fields& own = fields_of(self);
  if (own.cancelled.load(relaxed) != std::errc{}) return false;
  if (!own.scope && !own.inherited_deadline) [[likely]]
    return true;
  return own.horizon.is_surely_ahead(interrupt_sources_of(self).deadline);
}

/// Whether the deadline in force has passed.
bool is_out_of_time(const fiber& self) noexcept;

std::errc find_interrupt(const fiber& self) noexcept;

/// The reason that an interruptible wait fails with now, or zero. Any but zero is noted as an interrupted wait.
inline std::errc pending_interrupt(const fiber& self) noexcept {
  const fiber_fields& own = fields_of(self);
  if (!own.scope && !own.inherited_deadline && own.cancelled.load(relaxed) == std::errc{}) [[likely]]
    return {};
  return find_interrupt(self);
}

[[gnu::cold]] void note_interrupt(const fiber& self) noexcept;
/// Any wait that is interrupted after this call gets a higher number.
std::uint64_t interrupts_so_far() noexcept;
/// Zero if it has had none. A record runs one job after another, so the number may be that of an earlier job.
std::uint64_t latest_interrupt_of(const fiber& self) noexcept;
/// For the fiber itself, or for a waker that has claimed it and not yet woken it.
void take_on_interrupt(const fiber& joiner, std::uint64_t number) noexcept;

/// For a child that ends. `of_children` is the latest among it and its siblings.
void leave_interrupt_for_joiners(const fiber& child, atomic<std::uint64_t>& of_children) noexcept;
/// As claim_all(), for those who wait for such children.
void claim_joiners(wait_list& joiners, const atomic<std::uint64_t>& of_children, wakeups& woken) noexcept;

inline bool is_interrupt(std::error_code error) noexcept {
  return error == std::errc::timed_out || error == std::errc::operation_canceled;
}

/// The deadline that a child of the caller inherits, or null.
std::shared_ptr<shared_deadline> deadline_for_children();

}  // namespace weft::detail
