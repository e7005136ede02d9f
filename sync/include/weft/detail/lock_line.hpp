#pragma once

#include <cstdint>

namespace weft::detail {

/// What a lock knows of its waiters, both parked and woken. sync/src/lock_request.hpp has the rules.
struct lock_line {
  bool is_reserved() const noexcept { return owed != 0; }

  std::uint32_t waiting = 0;
  std::uint32_t owed = 0;          // how many of those it is reserved for
  std::uint32_t reservations = 0;  // so far. It wraps round
  bool wakes_two = false;          // at the next unlock
};

}  // namespace weft::detail
