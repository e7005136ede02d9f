#pragma once

#include <fstream>
#include <locale>
#include <string>

namespace weft::detail {

/// For the kernel's files. A stream would otherwise read numbers as the program's global locale writes them.
inline std::ifstream open_text(const std::string& path) {
  std::ifstream file;
  file.imbue(std::locale::classic());
  file.open(path);
  return file;
}

}  // namespace weft::detail
