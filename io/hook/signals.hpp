#pragma once

namespace weft::detail {

/// Whether the signal that this thread handled last was set up with SA_RESTART. It keeps `errno`.
bool last_handler_restarts_calls() noexcept;

}  // namespace weft::detail
