#include "runtime/src/base/kernel_scheduling.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <string_view>

#include "runtime/src/base/system_call.hpp"

namespace weft::detail {

void ask_for_short_kernel_slices() noexcept {
  // The kernel's sched_attr, whose header clashes with glibc's.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t slice_ns, deadline, period;
  } own{};
  if (system_call(SYS_sched_getattr, 0, &own, sizeof own, 0) != 0 || own.policy != SCHED_OTHER) return;
  own.slice_ns = 100'000;
  system_call(SYS_sched_setattr, 0, &own, 0);
}

std::chrono::nanoseconds cpu_time_of(pthread_t thread) noexcept {
  timespec used{};
  if (clockid_t source{}; pthread_getcpuclockid(thread, &source) == 0) clock_gettime(source, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

bool has_child_processes() noexcept {
  siginfo_t found{};
  return system_call(SYS_waitid, P_ALL, 0, &found, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD, nullptr) == 0;
}

std::optional<bool> is_runnable(pid_t thread) noexcept {
  std::array<char, 64> text{};
  static_cast<void>(std::snprintf(text.data(), text.size(), "/proc/self/task/%d/stat", thread));
  const scoped_fd file(system_call(SYS_openat, AT_FDCWD, text.data(), O_RDONLY | O_CLOEXEC));
  const long size = system_call(SYS_read, file.get(), text.data(), text.size());
  // It begins "1234 (name) R", and the name may hold anything.
  const std::string_view start(text.data(), static_cast<std::size_t>(std::max(size, 0L)));
  const std::size_t name_end = start.rfind(')');
  if (name_end == std::string_view::npos) return std::nullopt;
  return start.substr(name_end).starts_with(") R");
}

}  // namespace weft::detail
