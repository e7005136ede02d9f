// How much CPU this process may use.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <array>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

namespace weft::detail {

using cpu_mask = std::array<cpu_set_t, 8>;  // 8,192 CPUs, the most that Linux can be built for

/// The calling thread's. Throws std::system_error.
cpu_mask affinity_mask();
std::vector<int> cpus_of(const cpu_mask& mask);
inline std::vector<int> allowed_cpus() { return cpus_of(affinity_mask()); }
cpu_mask mask_of(std::span<const int> cpus) noexcept;

/// With those that are offline.
std::size_t cpus_of_machine() noexcept;
/// "0-3,8", in the order given and without repeats. Empty if it is no such list of this machine's CPUs.
std::vector<int> parse_cpu_list(std::string_view text);

/// `cpus`, capped by the tightest quota of the process's cgroup (v1 or v2) and its ancestors, rounded up.
/// /proc and the cgroup mounts are looked for under `root`.
std::size_t cpus_within_quota(std::size_t cpus, const std::filesystem::path& root = "/");

}  // namespace weft::detail
