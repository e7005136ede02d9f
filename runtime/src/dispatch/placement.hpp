#pragma once

#include <cstddef>

#include "runtime/src/base/counters.hpp"

namespace weft::detail {

class dispatcher;

/// Spreads fibers that can't be stolen. One that waits only in hooked calls stays on its worker for good, so a server's
/// connections would all stay where they happened to start. The last chance to move them is before they run any of the
/// user's code.
class placement {
 public:
  /// Each such wait pays for one look at each peer. So hooked fibers that lie idle cost other spawns nothing.
  void begin_hooked_wait(std::size_t peers) noexcept {
    hooked_waits_.add();
    looks_left_ = peers;
  }
  void end_hooked_wait() noexcept { hooked_waits_.take_back(); }

  bool wants_a_look() const noexcept { return looks_left_ != 0; }
  /// Looks at one peer of `own`, and returns it if it should start the next fiber instead.
  dispatcher* find_less_crowded_peer(const dispatcher& own) noexcept;

 private:
  std::size_t looks_left_ = 0;
  counter hooked_waits_;
};

}  // namespace weft::detail
