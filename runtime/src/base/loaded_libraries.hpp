// What the dynamic loader knows of the program's files.
#pragma once

#include <link.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace weft::detail {

/// A fork waits while one of these lives. dl_iterate_phdr takes a lock of the loader's that glibc doesn't reset in a
/// child, so every call that may reach it is made under one. libbacktrace's do, and an older libgcc's unwinder.
/// They may nest.
class fork_delay {
 public:
  fork_delay() noexcept;
  fork_delay(const fork_delay&) = delete;
  fork_delay& operator=(const fork_delay&) = delete;
  ~fork_delay();
};

/// Calls `visit(library, segment)` for each segment of the program and of each library, while none can be unloaded.
template <class Visit>
void for_each_segment(Visit visit) noexcept {
  auto visit_library = [](dl_phdr_info* library, std::size_t /*size*/, void* erased) {
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum))
      (*static_cast<Visit*>(erased))(*library, segment);
    return 0;
  };
  const fork_delay in_loader;
  dl_iterate_phdr(visit_library, &visit);
}

struct loaded_library {
  const char* path;  // empty for the program itself
  std::uintptr_t base;
};

/// Unlike dladdr, it doesn't wait while another thread runs a library's constructors.
std::optional<loaded_library> library_at(std::uintptr_t address) noexcept;

/// Empty for the program itself, and for code that is in no file.
const char* path_of_library_at(std::uintptr_t address) noexcept;

}  // namespace weft::detail
