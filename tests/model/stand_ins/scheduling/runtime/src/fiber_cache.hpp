// The models queue only fibers that have started, which need no stack.
#pragma once

#include "runtime/src/fiber.hpp"

namespace weft::detail {

struct fiber_cache {
  explicit fiber_cache(auto...) {}

  bool suits(const fiber&, const job&) const { return false; }
  fiber* take_quickly(const job&) { return nullptr; }
  fiber* take(const job&) { return nullptr; }
  void put(fiber&) {}
  void shed_surplus() {}
  void shed_for_sleep() {}
  void shed_all() {}
  clock::time_point next_sweep() const { return never; }
  void sweep_if_due(clock::time_point) {}
};

}  // namespace weft::detail
