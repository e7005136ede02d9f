// How much CPU this process may use.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <array>
#include <cstddef>
#include <filesystem>
#include <vector>

namespace weft::detail {

using cpu_mask = std::array<cpu_set_t, 8>;  // 8,192 CPUs, the most that Linux can be built for

/// The calling thread's. Throws std::system_error.
cpu_mask affinity_mask();
/// The CPUs in it.
std::vector<int> allowed_cpus();

/// Throws std::system_error.
void pin_thread(pthread_t thread, int cpu);

/// `cpus`, capped by the tightest quota of the process's cgroup (v1 or v2) and its ancestors, rounded up.
/// /proc and the cgroup mounts are looked for under `root`.
std::size_t cpus_within_quota(std::size_t cpus, const std::filesystem::path& root = "/");

}  // namespace weft::detail
