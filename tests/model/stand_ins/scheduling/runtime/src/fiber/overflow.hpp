#pragma once

#include <weft/detail/misuse.hpp>

namespace weft::detail {

inline void abort_for_overflow(const struct fiber&) { misuse("a stack overflow"); }

struct signal_stack {
  void install() {}
  void remove() {}
};

}  // namespace weft::detail
