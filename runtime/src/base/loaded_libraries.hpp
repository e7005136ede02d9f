// Unlike dladdr, these don't wait while another thread runs a library's constructors.
#pragma once

#include <link.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace weft::detail {

struct loaded_library {
  const char* path;  // empty for the program itself
  std::uintptr_t base;
};

/// The first for which `test(dl_phdr_info)` holds.
template <class Test>
std::optional<loaded_library> find_loaded_library(Test test) noexcept {
  struct search {
    Test& test;
    std::optional<loaded_library> found;
  } state{test, {}};
  auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* erased) {
    auto& own = *static_cast<search*>(erased);
    if (own.test(*library)) own.found = {library->dlpi_name, library->dlpi_addr};
    return own.found ? 1 : 0;
  };
  dl_iterate_phdr(visit, &state);
  return state.found;
}

inline std::optional<loaded_library> library_at(std::uintptr_t address) noexcept {
  return find_loaded_library([&](const dl_phdr_info& library) {
    return std::ranges::any_of(std::span(library.dlpi_phdr, library.dlpi_phnum), [&](const auto& part) {
      return part.p_type == PT_LOAD && address - library.dlpi_addr - part.p_vaddr < part.p_memsz;
    });
  });
}

/// Empty for the program itself, and for code that is in no file.
inline const char* path_of_library_at(std::uintptr_t address) noexcept {
  const std::optional<loaded_library> found = library_at(address);
  return found ? found->path : "";
}

}  // namespace weft::detail
