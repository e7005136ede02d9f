// Which cores have each cache line, as far as atomics show it. A lock therefore stands for the data under it.
#pragma once

namespace cores {

void forget_transfers();
/// The lines, and the places in the code, that have kept cores waiting longest since then.
void print_transfers(double total_nanoseconds);

}  // namespace cores
