#include "io/hook/base/real_calls.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <string_view>

#include "runtime/src/base/message.hpp"

namespace weft::detail {

namespace {

[[noreturn]] void refuse_to_run_unhooked(const char* name) noexcept {
  (message() << "weft::hook is linked, but other libraries' calls of " << name << " would not reach it. Link it into "
             << "the program itself, with a shared glibc, and don't hide its symbols with --exclude-libs or a version "
             << "script.")
      .log();
  std::abort();
}

// Finds the real call now, too, so that a signal handler never has to.
template <class Function>
void check_hook(const char* name, real_call<Function>& next) noexcept {
  const void* seen_by_libraries = dlsym(RTLD_DEFAULT, name);
  if (!static_cast<Function*>(next) || seen_by_libraries == next_definition(name)) refuse_to_run_unhooked(name);
}

}  // namespace

void* next_definition(const char* name) noexcept {
  void* found = dlsym(RTLD_NEXT, name);
  if (!found) refuse_to_run_unhooked(name);
  // Before glibc 2.36, dlsym gives the oldest version. Its condition variables have another layout, and its posix_spawn
  // runs a file that is no program as a script.
#if defined(__x86_64__)
  const std::string_view text = name;
  const bool is_condition = text.starts_with("pthread_cond_") && !text.ends_with("clockwait");
  if ((is_condition || text.starts_with("posix_spawn")) && found == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
    return dlvsym(RTLD_NEXT, name, is_condition ? "GLIBC_2.3.2" : "GLIBC_2.15");
#endif
  return found;
}

extern "C" [[gnu::constructor(101)]] void weft_check_hooks() noexcept {
#define WEFT_CHECK_HOOK(name) check_hook(#name, real::name);
  WEFT_REAL_CALLS(WEFT_CHECK_HOOK)
}

}  // namespace weft::detail
