#pragma once

#include <cstddef>
#include <filesystem>

/// weft::hook defines it. The linker and the loader resolve it before any constructor runs, also for a shared libweft.
extern "C" [[gnu::weak, gnu::visibility("default")]] const bool weft_hook_is_linked;

namespace weft::detail {

/// A million stacks of this size take half of the address space, so no `ulimit -s` makes a server run out of that.
inline constexpr std::size_t largest_default_stack = 64 << 20;

/// The hook runs code that was written for threads, so with it a fiber's stack is as large as a thread's.
std::size_t default_stack_size();

/// Whether pages that are mapped but never touched count against some limit. /proc is looked for under `root`.
bool is_address_space_limited(const std::filesystem::path& root = "/");

}  // namespace weft::detail
