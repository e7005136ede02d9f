// The program's debug information and symbol tables, as libbacktrace reads them. If weft was built without that
// library, nothing is found.
#pragma once

#include <cstdint>
#include <vector>

namespace weft::detail {

/// The strings live as long as the process.
struct source_place {
  const char* file;
  int line;
  const char* function;  // null for code that has lines but no name, as assembly does
};

/// Several where calls were inlined, innermost first.
std::vector<source_place> source_places_at(std::uintptr_t address);
/// Null if there is none.
const char* symbol_at(std::uintptr_t address);

}  // namespace weft::detail
