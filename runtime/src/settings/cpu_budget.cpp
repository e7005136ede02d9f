#include "runtime/src/settings/cpu_budget.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <system_error>

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

bool lists_cpu(const std::string& comma_separated) {
  return ("," + comma_separated + ",").find(",cpu,") != std::string::npos;
}

// Lines read "id:controllers:path". The line of v2 names no controller.
std::optional<fs::path> own_cgroup(const fs::path& root, bool v2) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       getline(file, id, ':') && getline(file, controllers, ':') && getline(file, path);)
    if (v2 ? controllers.empty() : lists_cpu(controllers)) return path;
  return std::nullopt;
}

// No quota is "max" in v2 and -1 in v1, and neither reads as a positive number.
std::size_t quota_of(const fs::path& group, bool v2) {
  long quota = 0, period = 0;
  if (v2) {
    std::ifstream(group / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<std::size_t>((quota - 1) / period + 1) : SIZE_MAX;
}

// A line of mountinfo reads "id parent device shown-subtree mount-point options... - type source super-options".
std::size_t quota_under_mount(const fs::path& root, const std::string& line) {
  std::istringstream fields(line);
  std::string skipped, subtree, mount_point, type, options;
  fields >> skipped >> skipped >> skipped >> subtree >> mount_point;
  while (fields >> skipped && skipped != "-") continue;
  fields >> type >> skipped >> options;

  const bool v2 = type == "cgroup2";
  const std::optional<fs::path> own =
      v2 || (type == "cgroup" && lists_cpu(options)) ? own_cgroup(root, v2) : std::nullopt;
  if (!own) return SIZE_MAX;
  fs::path group = root / fs::path(mount_point).relative_path();
  std::size_t tightest = quota_of(group, v2);
  for (const fs::path& step : own->lexically_relative(subtree)) {
    if (step == "..") return SIZE_MAX;  // this mount shows some other part of the tree
    tightest = std::min(tightest, quota_of(group /= step, v2));
  }
  return tightest;
}

}  // namespace

cpu_mask affinity_mask() {
  cpu_mask mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "weft: can't read the affinity mask");
  return mask;
}

std::vector<int> allowed_cpus() {
  const cpu_mask mask = affinity_mask();
  std::vector<int> cpus;
  for (std::size_t cpu = 0; cpu < sizeof mask * 8; ++cpu)
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(static_cast<int>(cpu));
  return cpus;
}

void pin_thread(pthread_t thread, int cpu) {
  cpu_mask mask{};
  CPU_SET_S(static_cast<std::size_t>(cpu), sizeof mask, mask.data());
  if (const int error = pthread_setaffinity_np(thread, sizeof mask, mask.data()))
    throw std::system_error(error, std::generic_category(), "weft: can't pin a worker (WEFT_PIN_WORKERS)");
}

std::size_t cpus_within_quota(std::size_t cpus, const fs::path& root) {
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; getline(mounts, line);) cpus = std::min(cpus, quota_under_mount(root, line));
  return cpus;
}

}  // namespace weft::detail
