#include "openmp_loop.h"

#include <omp.h>

int sum_in_parallel(int count, int (*term)(int index, const void* argument), const void* argument) {
  int sum = 0;
#pragma omp parallel for num_threads(2) schedule(static) reduction(+ : sum)
  for (int index = 0; index < count; ++index) sum += term(index, argument);
  return sum;
}

int is_in_parallel_loop(void) { return omp_in_parallel(); }
