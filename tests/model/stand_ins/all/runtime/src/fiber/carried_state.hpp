// No model's fiber carries anything.
#pragma once

#include "runtime/src/fiber/fiber.hpp"

namespace weft::detail {

class carried_state {
 public:
  explicit carried_state(fiber&) {}
  static void drop(fiber&) {}
};

}  // namespace weft::detail
