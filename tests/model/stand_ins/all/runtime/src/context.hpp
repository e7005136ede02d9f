// No stack is switched: a fiber's turn is a call.
#pragma once

#include <functional>

#include "runtime/src/cpu.hpp"
#include "runtime/src/stack.hpp"

namespace weft::detail {

struct context {
  struct transfer {};

  void adopt_thread() {}
  void arrive(transfer) {}
  bool is_saved() const { return true; }
  void switch_to(context& next) { take_turn(next); }

  stack memory;
  static inline std::function<void(const context&)> take_turn;
};

}  // namespace weft::detail
