// These start a process without running fork's handlers, so it would inherit a pinned worker's one CPU.
#include "io/hook/base/real_calls.hpp"
#include "runtime/src/api/hook_support.hpp"

namespace weft::detail {

namespace {

auto with_every_cpu(auto start) {
  const cpu_mask* const all = mask_for_children();
  cpu_mask own{};
  if (!all || sched_getaffinity(0, sizeof own, own.data()) != 0) return start();
  sched_setaffinity(0, sizeof *all, all->data());
  const auto outcome = start();
  sched_setaffinity(0, sizeof own, own.data());
  return outcome;
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

#define WEFT_SPAWN_HOOK(name)                                                                                       \
  WEFT_HOOK int name(pid_t* child, const char* program, const posix_spawn_file_actions_t* actions,                  \
                     const posix_spawnattr_t* attributes, char* const* arguments, char* const* environment) {       \
    return with_every_cpu([&] { return real::name(child, program, actions, attributes, arguments, environment); }); \
  }

WEFT_SPAWN_HOOK(posix_spawn)
WEFT_SPAWN_HOOK(posix_spawnp)

WEFT_HOOK FILE* popen(const char* command, const char* mode) {
  return with_every_cpu([&] { return real::popen(command, mode); });
}
