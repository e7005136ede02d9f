#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "runtime/src/explain/trace.hpp"

namespace weft::detail {

/// Writes each worker's turns in the Trace Event Format, which Perfetto and Chrome's tracing page open. Throws
/// std::exception.
/// The tracks after the first `workers` are those of spares.
void write_trace_file(const std::filesystem::path& path, clock::time_point start,
                      std::span<const std::vector<trace::turn>> turns, std::size_t workers);

}  // namespace weft::detail
