#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/src/base/loaded_libraries.hpp"

namespace weft::detail {

/// The program or a library.
struct loaded_module {
  /// It takes a lock of the loader's. All fields are zero for code that is in no file.
  static loaded_module at(std::uintptr_t address) noexcept {
    loaded_module found;
    for_each_segment([&](const dl_phdr_info& module, const ElfW(Phdr) & segment) {
      if (segment.p_type != PT_LOAD || address - module.dlpi_addr - segment.p_vaddr >= segment.p_memsz) return;
      found = {.path = module.dlpi_name, .base = module.dlpi_addr, .tls_id = module.dlpi_tls_modid};
      for (const auto& each : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
        if (each.p_type == PT_DYNAMIC) found.dynamic_address = module.dlpi_addr + each.p_vaddr;
        if (each.p_type == PT_TLS) found.tls_size = each.p_memsz;
      }
    });
    return found;
  }

  const char* path = nullptr;  // empty for the program
  std::uintptr_t base = 0, dynamic_address = 0;
  std::size_t tls_id = 0, tls_size = 0;
};

}  // namespace weft::detail
