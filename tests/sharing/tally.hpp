// Counts how often a cache line that one worker wrote is next touched by another. It sees only weft's atomics, so a
// lock stands for the data under it.
#pragma once

#include <cstdint>

struct line_transfers {
  std::uint64_t all = 0;
  std::uint64_t of_busiest_line = 0;
};

/// Until the stop, a worker also gives up its CPU after each write, so that few cores interleave as many would. The
/// watcher is held, because it would rescue the workers that wait for a CPU, and with a core each none would wait.
void start_tally();
line_transfers stop_tally();
