#pragma once

#include "runtime/src/plain_thread.hpp"
#include "runtime/src/settings.hpp"

namespace weft::detail {

class scheduler {
 public:
  const resolved_settings& settings() const { return settings_; }
  void wake_from_outside(fiber& woken) { sleep_of(woken).wake(); }

 private:
  resolved_settings settings_{};
};

}  // namespace weft::detail
