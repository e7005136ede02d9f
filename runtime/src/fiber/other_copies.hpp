// A program and a plugin that both link the static library hold a copy of weft each. Those don't know each other's
// fibers. That does no harm while each keeps to itself, but a call from a fiber of one into the other would block the
// worker and lose the fiber's deadline and cancel.
#pragma once

namespace weft::detail {

/// For a caller that this copy takes for a plain thread. Ends the process, with the cause, if another copy knows it as
/// a fiber, or has it under a deadline or a shield. With no other copy it is one load.
void stop_if_called_from_other_copy() noexcept;

}  // namespace weft::detail
