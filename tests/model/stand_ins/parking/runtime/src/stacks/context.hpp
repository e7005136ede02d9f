// No stack is switched: each fiber has a thread of Relacy's to itself.
#pragma once

#include "runtime/src/base/cpu.hpp"

namespace weft::detail {

struct context {
  bool is_saved() const { return false; }
};

}  // namespace weft::detail
