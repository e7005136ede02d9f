#pragma once

#include <string>
#include <weft/stats.hpp>

namespace weft::detail {

/// In Prometheus's text format, whatever the program's locale is.
std::string metrics_text(const runtime_stats& stats);

}  // namespace weft::detail
