#include "runtime/src/base/loaded_libraries.hpp"

#include <dlfcn.h>

#include <weft/detail/atomic.hpp>

#include "runtime/src/base/fork_lock.hpp"

namespace weft::detail {
namespace {

// A readers-writer lock that prefers its readers, so that they may nest. The writer is a thread that forks.
struct fork_gate {
  static constexpr int forking = -1;

  // Acquire and release: the loader's lock is taken and given back between the two changes.
  void lock() noexcept {
    backoff delay;
    for (int none = 0; !delays.compare_exchange_strong(none, forking, acquire); none = 0) delay.pause();
  }
  void unlock() noexcept { delays.store(0, release); }

  atomic<int> delays{0};
};
constinit fork_gate gate_of_forks;

[[gnu::constructor]] void protect_loader_from_forks() noexcept { hold_across_forks<gate_of_forks>(); }

}  // namespace

fork_delay::fork_delay() noexcept {
  for (backoff delay;; delay.pause())
    if (int seen = gate_of_forks.delays.load(relaxed);
        seen != fork_gate::forking && gate_of_forks.delays.compare_exchange_strong(seen, seen + 1, acquire))
      return;
}

fork_delay::~fork_delay() { gate_of_forks.delays.fetch_sub(1, release); }

std::optional<loaded_library> library_at(std::uintptr_t address) noexcept {
#if __GLIBC_PREREQ(2, 35)
  // It takes no lock.
  dl_find_object found{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing is read there.
  if (_dl_find_object(reinterpret_cast<void*>(address), &found) != 0) return std::nullopt;
  return loaded_library{found.dlfo_link_map->l_name, found.dlfo_link_map->l_addr};
#else
  std::optional<loaded_library> found;
  for_each_segment([&](const dl_phdr_info& library, const ElfW(Phdr) & segment) {
    if (segment.p_type == PT_LOAD && address - library.dlpi_addr - segment.p_vaddr < segment.p_memsz)
      found = {library.dlpi_name, library.dlpi_addr};
  });
  return found;
#endif
}

const char* path_of_library_at(std::uintptr_t address) noexcept {
  const std::optional<loaded_library> found = library_at(address);
  return found ? found->path : "";
}

}  // namespace weft::detail
