#include "runtime/src/settings/io_uring_safety.hpp"

#include <string>
#include <string_view>

#include "runtime/src/base/loaded_libraries.hpp"
#include "runtime/src/base/text_file.hpp"

namespace weft::detail {
namespace {

// The workers inherit the filter of this thread. It might kill for prctl too, so /proc is asked.
bool may_be_filtered() {
  std::ifstream status = open_text("/proc/thread-self/status");
  for (std::string line; std::getline(status, line);)
    if (line.starts_with("Seccomp:")) return !line.ends_with('0');
  return !status.is_open();
}

bool runs_under_valgrind() noexcept {
  auto is_its_helper = [](const dl_phdr_info& library) {
    return std::string_view(library.dlpi_name).find("/vgpreload_core") != std::string_view::npos;
  };
  return find_loaded_library(is_its_helper).has_value();
}

}  // namespace

bool is_io_uring_safe_to_try() { return !may_be_filtered() && !runs_under_valgrind(); }

}  // namespace weft::detail
