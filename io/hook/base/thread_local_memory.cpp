#include "io/hook/base/thread_local_memory.hpp"

#include <algorithm>
#include <array>
#include <weft/errno.hpp>

#include "io/hook/base/dynamic_loader.hpp"
#include "io/hook/base/loaded_module.hpp"
#include "runtime/src/api/hook_support.hpp"
#include "runtime/src/base/per_thread.hpp"

// The ABI's way to a module's thread-locals. It takes the module's number and an offset.
extern "C" void* __tls_get_addr(std::size_t* place);

namespace weft::detail {

/// The thread-locals of the module that some code is in.
struct thread_block {
  std::uintptr_t caller, start;
  std::size_t size;
  std::uint32_t as_of;  // loader_calls()
};
WEFT_PER_THREAD(blocks_of_callers, std::array<thread_block, 7>);

namespace {

// Those of the modules that were loaded at the start lie together, at the same distance from each thread's errno.
constinit std::ptrdiff_t static_start = 0, static_end = 0;

std::ptrdiff_t distance_from_errno(const void* address) noexcept {
  return static_cast<std::ptrdiff_t>(reinterpret_cast<std::uintptr_t>(address) -
                                     reinterpret_cast<std::uintptr_t>(errno_address()));
}

[[gnu::constructor(101)]] void measure_static_thread_locals() noexcept {
  std::size_t most = 0;
  for_each_segment([&](const dl_phdr_info&, const ElfW(Phdr) & segment) {
    if (segment.p_type == PT_TLS) most += segment.p_memsz + segment.p_align;
  });
  for_each_segment([&](const dl_phdr_info& module, const ElfW(Phdr) & segment) {
    const std::ptrdiff_t start = distance_from_errno(module.dlpi_tls_data);
    if (segment.p_type != PT_TLS || static_cast<std::size_t>(std::abs(start)) > most) return;
    static_start = std::min(static_start, start);
    static_end = std::max(static_end, start + static_cast<std::ptrdiff_t>(segment.p_memsz));
  });
}

const thread_block& block_of_caller(std::uintptr_t caller) noexcept {
  thread_block& known = blocks_of_callers()[caller % blocks_of_callers().size()];
  if (const std::uint32_t now = loader_calls(); known.caller != caller || known.as_of != now) {
    const hook_off plain;
    const loaded_module module = loaded_module::at(caller);
    std::array<std::size_t, 2> place{module.tls_id, 0};
    void* const start = module.tls_size != 0 ? __tls_get_addr(place.data()) : nullptr;
    known = {caller, reinterpret_cast<std::uintptr_t>(start), module.tls_size, now};
  }
  return known;
}

}  // namespace

bool is_static_thread_local(const void* address) noexcept {
  const std::ptrdiff_t distance = distance_from_errno(address);
  return distance >= static_start && distance < static_end;
}

bool is_thread_local(const void* address, const void* caller) noexcept {
  if (is_static_thread_local(address)) return true;
  const stack own = current_stack_of(current_fiber());
  if (!has_used_loader() || (address >= own.bottom && address < own.top)) return false;
  const thread_block& block = block_of_caller(reinterpret_cast<std::uintptr_t>(caller));
  return reinterpret_cast<std::uintptr_t>(address) - block.start < block.size;
}

}  // namespace weft::detail
