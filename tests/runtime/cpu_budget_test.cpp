#include "runtime/src/settings/cpu_budget.hpp"

#include <fstream>

#include "tests/support/harness.hpp"

namespace {

namespace fs = std::filesystem;

/// A stand-in for /proc and the cgroup mounts, of a process in the group /pod/app. The parameter is the version.
struct cgroup_quota : testing::TestWithParam<int> {
  void SetUp() override {
    const bool v2 = GetParam() == 2;
    write("proc/self/cgroup", v2 ? "0::/pod/app\n" : "5:cpuset:/other\n4:cpu,cpuacct:/pod/app\n0::/\n");
    mount("/");
  }
  void TearDown() override { fs::remove_all(root); }

  void write(const fs::path& file, const std::string& text) const {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text;
  }

  void mount(const std::string& subtree) const {
    write("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 " + subtree + " /cg rw shared:9 - " +
                                     (GetParam() == 2 ? "cgroup2 cgroup2 rw\n" : "cgroup cgroup rw,cpu,cpuacct\n"));
  }

  /// Zero is no quota.
  void limit(const fs::path& group, double cpus) const {
    const std::string quota = std::to_string(static_cast<long>(cpus * 100'000));
    if (GetParam() == 2) return write("cg" / group / "cpu.max", (cpus > 0 ? quota : "max") + " 100000\n");
    write("cg" / group / "cpu.cfs_quota_us", cpus > 0 ? quota : "-1");
    write("cg" / group / "cpu.cfs_period_us", "100000\n");
  }

  std::size_t workers() const { return weft::detail::cpus_within_quota(8, root); }

  fs::path root = fs::path(testing::TempDir()) / ("weft-cgroup-" + std::to_string(getpid()));
};
INSTANTIATE_TEST_SUITE_P(, cgroup_quota, testing::Values(1, 2), testing::PrintToStringParamName());

TEST_P(cgroup_quota, caps_the_workers_whether_the_group_or_an_ancestor_sets_it) {
  for (const auto& [cpus, expected] : {std::pair(0.5, 1), {2.5, 3}, {2.0, 2}, {64.0, 8}, {0.0, 8}}) {
    limit("pod", 0), limit("pod/app", cpus);
    EXPECT_EQ(workers(), expected) << cpus;
    limit("pod", cpus), limit("pod/app", 0);
    EXPECT_EQ(workers(), expected) << cpus;
  }
}

TEST_P(cgroup_quota, is_the_tightest_on_the_way_up_and_ignores_siblings) {
  limit("pod", 2), limit("pod/app", 4), limit("pod/other", 1);
  EXPECT_EQ(workers(), 2);
}

TEST_P(cgroup_quota, is_found_in_a_container_that_mounts_only_its_own_group) {
  mount("/pod/app");
  limit("", 2.5);
  EXPECT_EQ(workers(), 3);
}

TEST_P(cgroup_quota, is_found_where_mountinfo_has_escapes) {
  write("proc/self/cgroup", GetParam() == 2 ? "0::/my pod/a\\x2db\n" : "4:cpu,cpuacct:/my pod/a\\x2db\n");
  mount("/my\\040pod/a\\134x2db");
  limit("", 2);
  EXPECT_EQ(workers(), 2);
}

TEST_P(cgroup_quota, is_read_under_a_locale_that_groups_digits_by_spaces) {
  struct french : std::numpunct<char> {
    char do_thousands_sep() const override { return ' '; }
    std::string do_grouping() const override { return "\3"; }
  };
  std::locale::global(std::locale(std::locale::classic(), new french));
  limit("pod/app", 2);
  EXPECT_EQ(workers(), 2);
}

TEST_P(cgroup_quota, is_ignored_when_it_cannot_be_read) {
  write("cg/pod/app/cpu.max", "garbage"), write("cg/pod/app/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(workers(), 8);
  fs::remove_all(root);
  EXPECT_EQ(workers(), 8);
}

}  // namespace
