// Lets clean-up wait although its fiber is cancelled or out of time.
//
//   weft::shield finishing;
//   weft::deadline limit(1s);  // its own, which does count
//   conn.write_all("goodbye\n");
#pragma once

#include <weft/deadline.hpp>

namespace weft {

/// Until it is destroyed, cancels and outer deadlines don't interrupt; afterwards they do again. A task that is spawned
/// under it inherits neither the shield nor those deadlines.
class shield {
 public:
  [[nodiscard]] shield() noexcept : scope_(detail::never, true) {}

 private:
  detail::interrupt_scope scope_;
};

}  // namespace weft
