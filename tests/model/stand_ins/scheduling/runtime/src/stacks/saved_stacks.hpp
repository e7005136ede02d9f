#pragma once

#include "runtime/src/stacks/context.hpp"

namespace weft::detail {

struct saved_stacks {
  bool is_unbroken(const context&) { return true; }
  std::size_t size() const { return 0; }
};

}  // namespace weft::detail
