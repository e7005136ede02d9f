// Counts the calls of syscall(2), through which weft does all its I/O.
#pragma once

long system_call_count(long number);
void reset_system_call_counts();
