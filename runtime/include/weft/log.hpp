// Where weft's own messages go: warnings, reports of stalls and deadlocks, and the last words before an abort.
//
//   weft::set_log_handler([](std::string_view text) { syslog(LOG_WARNING, "%.*s", int(text.size()), text.data()); });
#pragma once

#include <string_view>

namespace weft {

/// It gets one message, which may have several lines but doesn't end with a newline. Several threads may be in it at
/// once, with locks of weft's held, and after a stack overflow it runs in a signal handler. So it must not call weft,
/// and the hook is off in it. What it throws is ignored.
using log_handler = void (*)(std::string_view text);

/// Returns the handler that was in place. Null brings back the default, which writes "weft: text\n" to stderr.
log_handler set_log_handler(log_handler handler) noexcept;

}  // namespace weft
