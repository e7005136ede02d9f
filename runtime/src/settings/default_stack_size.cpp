#include "runtime/src/settings/default_stack_size.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "runtime/src/base/system_call.hpp"
#include "runtime/src/base/text_file.hpp"

namespace weft::detail {
namespace {

bool has_limit_on(int resource) noexcept {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

bool is_overcommit_strict(const std::filesystem::path& root) {
  int mode = 0;
  open_text(root / "proc/sys/vm/overcommit_memory") >> mode;
  return mode == 2;
}

// After mlockall(MCL_FUTURE), the whole of each mapping counts against RLIMIT_MEMLOCK, and madvise refuses it.
bool are_new_mappings_locked() noexcept {
  void* const page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return true;
  const bool is_locked = system_call(SYS_madvise, page, 1UL, MADV_DONTNEED) == -EINVAL;
  munmap(page, 1);
  return is_locked;
}

// It is `ulimit -s`, or libc's own choice if that is unlimited, unless the program has set another default.
std::size_t stack_size_of_new_threads() noexcept {
  pthread_attr_t defaults;
  std::size_t size = 0;
  if (pthread_getattr_default_np(&defaults) != 0) return 0;
  pthread_attr_getstacksize(&defaults, &size);
  pthread_attr_destroy(&defaults);
  return size;
}

}  // namespace

bool is_address_space_limited(const std::filesystem::path& root) {
  return has_limit_on(RLIMIT_AS) || has_limit_on(RLIMIT_DATA) || is_overcommit_strict(root) ||
         are_new_mappings_locked();
}

std::size_t default_stack_size() {
  constexpr std::size_t usual = 512 << 10;
  if (&weft_hook_is_linked == nullptr || is_address_space_limited()) return usual;
  return std::clamp(stack_size_of_new_threads(), usual, largest_default_stack);
}

}  // namespace weft::detail
