#pragma once

namespace weft::detail {

struct signal_stack {
  void install() {}
  void remove() {}
};

}  // namespace weft::detail
