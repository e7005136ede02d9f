#include "runtime/src/settings/cpu_budget.hpp"

#include <sys/sysinfo.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <sstream>
#include <string>
#include <system_error>

#include "runtime/src/base/parse_text.hpp"
#include "runtime/src/base/text_file.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

bool lists_cpu(const std::string& comma_separated) {
  return ("," + comma_separated + ",").find(",cpu,") != std::string::npos;
}

// Lines read "id:controllers:path". The line of v2 names no controller.
std::optional<fs::path> own_cgroup(const fs::path& root, bool v2) {
  std::ifstream file = open_text(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       getline(file, id, ':') && getline(file, controllers, ':') && getline(file, path);)
    if (v2 ? controllers.empty() : lists_cpu(controllers)) return path;
  return std::nullopt;
}

// No quota is "max" in v2 and -1 in v1, and neither reads as a positive number.
std::size_t quota_of(const fs::path& group, bool v2) {
  long quota = 0, period = 0;
  if (v2) {
    open_text(group / "cpu.max") >> quota >> period;
  } else {
    open_text(group / "cpu.cfs_quota_us") >> quota;
    open_text(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<std::size_t>((quota - 1) / period + 1) : SIZE_MAX;
}

// mountinfo writes a space, a tab, a newline or a backslash as a backslash and three octal digits.
std::string unescaped(std::string path) {
  for (std::size_t at = 0; (at = path.find('\\', at)) != std::string::npos && at + 3 < path.size(); ++at) {
    unsigned char code = 0;
    std::from_chars(&path[at + 1], &path[at + 4], code, 8);
    path.replace(at, 4, 1, static_cast<char>(code));
  }
  return path;
}

// A line of mountinfo reads "id parent device shown-subtree mount-point options... - type source super-options".
std::size_t quota_under_mount(const fs::path& root, const std::string& line) {
  std::istringstream fields(line);
  fields.imbue(std::locale::classic());
  std::string skipped, subtree, mount_point, type, options;
  fields >> skipped >> skipped >> skipped >> subtree >> mount_point;
  while (fields >> skipped && skipped != "-") continue;
  fields >> type >> skipped >> options;

  const bool v2 = type == "cgroup2";
  const std::optional<fs::path> own =
      v2 || (type == "cgroup" && lists_cpu(options)) ? own_cgroup(root, v2) : std::nullopt;
  if (!own) return SIZE_MAX;
  fs::path group = root / fs::path(unescaped(mount_point)).relative_path();
  std::size_t tightest = quota_of(group, v2);
  for (const fs::path& step : own->lexically_relative(unescaped(subtree))) {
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

std::vector<int> cpus_of(const cpu_mask& mask) {
  std::vector<int> cpus;
  for (std::size_t cpu = 0; cpu < sizeof mask * 8; ++cpu)
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(static_cast<int>(cpu));
  return cpus;
}

cpu_mask mask_of(std::span<const int> cpus) noexcept {
  cpu_mask mask{};
  for (const int cpu : cpus) CPU_SET_S(static_cast<std::size_t>(cpu), sizeof mask, mask.data());
  return mask;
}

std::size_t cpus_of_machine() noexcept {
  return std::min(static_cast<std::size_t>(get_nprocs_conf()), sizeof(cpu_mask) * 8);
}

std::vector<int> parse_cpu_list(std::string_view text) {
  std::vector<int> cpus;
  std::vector<bool> is_listed(cpus_of_machine());
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    const std::string_view range = text.substr(0, end = text.find(','));
    const std::size_t dash = range.find('-');
    const auto first = parse_number<std::size_t>(trim(range.substr(0, dash)));
    const auto last = parse_number<std::size_t>(trim(range.substr(dash + 1)));
    if (!first || !last || *first > *last || *last >= is_listed.size()) return {};
    for (std::size_t cpu = *first; cpu <= *last; is_listed[cpu++] = true)
      if (!is_listed[cpu]) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

std::size_t cpus_within_quota(std::size_t cpus, const fs::path& root) {
  std::ifstream mounts = open_text(root / "proc/self/mountinfo");
  for (std::string line; getline(mounts, line);) cpus = std::min(cpus, quota_under_mount(root, line));
  return cpus;
}

}  // namespace weft::detail
