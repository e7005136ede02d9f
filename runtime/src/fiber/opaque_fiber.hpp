// What sync/ and io/ may ask about a fiber, apart from its waits. They never see fiber.hpp, so for them `fiber` is an
// incomplete type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <system_error>

#include "runtime/src/fiber/current_fiber.hpp"
#include "runtime/src/fiber/fiber_fields.hpp"

namespace weft::detail {

/// What a lock remembers of its holder: a fiber's id, or a plain thread's address with a mark.
inline std::uint64_t identity_of(const fiber& any) noexcept { return fields_of(any).identity(); }
/// Stands for a plain thread that has no record.
inline constexpr std::uint64_t identity_of_unknown_thread = fiber_fields::thread_mark;

// In the rest, `self` is the caller.

/// Zero on a plain thread.
inline std::uint64_t id_of(const fiber& self) noexcept { return fields_of(self).id(); }

/// False on a plain thread, and for a fiber on its own thread.
inline bool is_on_worker(const fiber& self) noexcept { return fields_of(self).host != nullptr; }
inline bool is_on_worker() noexcept {
  const fiber* running = current_fiber_if_any();
  return running && is_on_worker(*running);
}

/// Takes one call off the budget. Returns false if none is left.
inline bool spend_budget(fiber& self) noexcept { return fields_of(self).spend_budget(); }

/// True under a shield too.
inline bool was_cancelled(const fiber& self) noexcept { return fields_of(self).cancelled.load(acquire) != std::errc{}; }

/// `limit` is from 1 to 2^32.
inline std::size_t random_below(fiber& self, std::size_t limit) noexcept { return fields_of(self).random.below(limit); }

/// Returns the values that it had.
inheritance exchange_inherited_values(fiber& self, inheritance values) noexcept;

/// A copy of the number of its latest interrupted wait, which is kept up to date from now on and may outlive the fiber.
/// Throws std::bad_alloc.
std::shared_ptr<atomic<std::uint64_t>> watch_interrupts(fiber& self);
/// Whether watch_interrupts() gave `watched` to this fiber.
bool is_watched_through(const fiber& self, const atomic<std::uint64_t>& watched) noexcept;

}  // namespace weft::detail
