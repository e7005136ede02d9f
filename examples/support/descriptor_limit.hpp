#pragma once

#include <sys/resource.h>

/// The usual soft limit of 1,024 is there for select(2), which weft doesn't use.
inline void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}
