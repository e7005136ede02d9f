#include "runtime/src/explain/debug_info.hpp"

#include <mutex>
#include <new>

#include "runtime/src/base/loaded_libraries.hpp"
#if defined(WEFT_BACKTRACE_HEADER)
#include WEFT_BACKTRACE_HEADER
#endif

namespace weft::detail {

#if defined(WEFT_BACKTRACE_HEADER)

namespace {

void ignore_error(void* /*data*/, const char* /*text*/, int /*number*/) {}

// libbacktrace reads the debug information on first use, and can't free it.
void with_debug_information(auto use) {
  // Two threads would each read all of it, and TSan can't see how libbacktrace hands it over.
  static constinit std::mutex one_reader;
  static constinit backtrace_state* state = nullptr;
  const fork_delay in_loader;
  const std::lock_guard guard(one_reader);
  if (!state) state = backtrace_create_state(nullptr, 1, ignore_error, nullptr);
  if (state) use(state);
}

}  // namespace

std::vector<source_place> source_places_at(std::uintptr_t address) {
  std::vector<source_place> found;
  auto keep = [](void* out, std::uintptr_t /*address*/, const char* file, int line, const char* function) noexcept {
    try {
      if (file) static_cast<std::vector<source_place>*>(out)->push_back({file, line, function});
      return 0;
    } catch (const std::bad_alloc&) {
      return 1;
    }
  };
  with_debug_information([&](backtrace_state* state) { backtrace_pcinfo(state, address, keep, ignore_error, &found); });
  return found;
}

const char* symbol_at(std::uintptr_t address) {
  const char* found = nullptr;
  auto keep = [](void* out, std::uintptr_t, const char* symbol, std::uintptr_t, std::uintptr_t) {
    *static_cast<const char**>(out) = symbol;
  };
  with_debug_information(
      [&](backtrace_state* state) { backtrace_syminfo(state, address, keep, ignore_error, &found); });
  return found;
}

#else

std::vector<source_place> source_places_at(std::uintptr_t /*address*/) { return {}; }

const char* symbol_at(std::uintptr_t /*address*/) { return nullptr; }

#endif

}  // namespace weft::detail
