#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <iterator>

/// The usual soft limit of 1,024 is there for select(2), which weft doesn't use.
inline void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// What a server opens apart from its clients' sockets.
struct more_descriptors {
  std::size_t for_each_client = 0, shared = 0;
};

/// How many connections fit under the limit. A few descriptors are left for look-ups and spares.
inline std::ptrdiff_t connections_that_fit(more_descriptors more) {
  constexpr std::size_t kept_free = 8, plenty = 1 << 30;
  rlimit limit{plenty, plenty};
  getrlimit(RLIMIT_NOFILE, &limit);
  const std::size_t all = std::min<std::size_t>(limit.rlim_cur, plenty);
  const auto in_use = static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}));
  const std::size_t room = all - std::min(all, in_use + more.shared + kept_free);
  return std::max<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(room / (1 + more.for_each_client)), 1);
}
