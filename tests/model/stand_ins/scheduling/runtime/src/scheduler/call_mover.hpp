// No model's fiber makes a hooked call.
#pragma once

#include <string_view>

#include "runtime/src/dispatch/worker_handle.hpp"

namespace weft::detail {

struct call_mover {
  explicit call_mover(shared_state&) {}
  void move_calls_of(worker_handle&) {}
  std::string_view obstacle_on(std::size_t) const { return {}; }
  void forget(std::size_t) {}
};

}  // namespace weft::detail
