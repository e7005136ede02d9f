#pragma once

#include <string>

namespace weft::detail {

class scheduler;

/// What runtime::dump writes, without the last newline. A fiber that calls this waits.
std::string dump_text(scheduler& runtime);
/// The same for a thread of weft's own.
std::string dump_text_on_this_thread(scheduler& runtime);

}  // namespace weft::detail
