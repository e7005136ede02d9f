#include "runtime/src/base/lost_descriptor.hpp"

#include <cstdlib>

#include "runtime/src/base/message.hpp"
#include "runtime/src/base/process_state.hpp"

namespace weft::detail {

void stop_for_lost_descriptor(int fd) noexcept {
  if (is_exiting_thread()) return;
  (message() << "descriptor " << static_cast<std::uint64_t>(fd)
             << ", which a worker waits on, was closed or replaced by "
             << "other code, as closefrom or a loop over close does. Do that before the first runtime starts.")
      .log();
  std::abort();
}

}  // namespace weft::detail
