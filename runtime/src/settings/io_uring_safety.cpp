#include "runtime/src/settings/io_uring_safety.hpp"

#include <cstdlib>
#include <string_view>

#include "runtime/src/base/call_filter.hpp"

namespace weft::detail {
namespace {

bool runs_under_valgrind() noexcept {
  const char* preloaded = std::getenv("LD_PRELOAD");  // NOLINT(concurrency-mt-unsafe): as for every setting.
  return preloaded && std::string_view(preloaded).find("/vgpreload_core") != std::string_view::npos;
}

}  // namespace

bool is_io_uring_safe_to_try() { return !may_be_filtered() && !runs_under_valgrind(); }

}  // namespace weft::detail
