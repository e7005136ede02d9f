// Compiled with OpenMP, which the tests' precompiled header is not.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/// The sum of term(0) to term(count - 1), by a team of two threads. The caller's thread takes the first half.
int sum_in_parallel(int count, int (*term)(int index, const void* argument), const void* argument);
int is_in_parallel_loop(void);

#ifdef __cplusplus
}
#endif
