#pragma once

namespace weft::detail {

/// It stays true on a fiber or thread that has left a handler by siglongjmp.
bool is_in_signal_handler() noexcept;

/// Whether the program has ever set a handler, other than for a fault.
bool has_signal_handlers() noexcept;

/// Whether the signal that this thread handled last was set up with SA_RESTART. It keeps `errno`.
bool last_handler_restarts_calls() noexcept;

}  // namespace weft::detail
