// Whether a module may keep something for each thread across a hooked call. No scan of a stack would find that, so such
// a call stays on its thread.
#include <algorithm>
#include <string_view>

#include "io/hook/base/dynamic_section.hpp"
#include "io/hook/base/thread_local_memory.hpp"
#include "runtime/src/api/hook_support.hpp"
#include "runtime/src/base/per_thread.hpp"

namespace weft::detail {

namespace {

// tests/hook/clients/ moves their calls. libstdc++'s exceptions and OpenSSL's errors follow the fiber.
constexpr std::string_view tested_libraries = "libweft, libstdc++, libssl, libcrypto, libpq, libhiredis, libcurl";
// These keep nothing from one call to the next that another thread would miss.
constexpr std::string_view allocators_and_sanitizers = "libjemalloc, libtcmalloc, libasan, libubsan, libtsan, liblsan";

// The last four save registers where they may not be on the stack, and so wouldn't be mended.
// clang-format off
constexpr std::string_view calls_for_thread_state[] = {
    "pthread_getspecific", "__pthread_getspecific", "tss_get", "uselocale", "__res_state", "__pthread_register_cancel",
    "setfsuid", "setfsgid", "setns", "unshare", "setjmp", "_setjmp", "getcontext", "swapcontext"};
// These say nothing about the program, which has weft's own code in it.
constexpr std::string_view calls_that_weft_makes_too[] = {
    "pthread_self", "thrd_current", "gettid", "_pthread_cleanup_push", "__sigsetjmp", "jump_fcontext"};
// clang-format on

std::string_view file_name_of(std::string_view path) noexcept { return path.substr(path.rfind('/') + 1); }

bool is_glibc(std::string_view file) noexcept {
  return file.starts_with("libc.so") || file.starts_with("libpthread.so") || file.starts_with("ld-linux");
}

bool is_trusted(std::string_view path, const move_question& asked) noexcept {
  return names_library(tested_libraries, path) || names_library(asked.movable, path);
}

std::string_view import_that_ties(const loaded_module& module) noexcept {
  const bool is_program = *module.path == 0;
  return dynamic_section(module).find_import([&](std::string_view name, bool is_thread_local) {
    // The addresses of std::call_once's two are mended, as that of errno is.
    if (is_thread_local) return !is_program || !(name == "weft_running_fiber" || name.find("__once_call") != SIZE_MAX);
    return std::ranges::count(calls_for_thread_state, name) != 0 ||
           (!is_program && std::ranges::count(calls_that_weft_makes_too, name) != 0);
  });
}

// The stuck thread may be writing them.
[[gnu::noinline, gnu::no_sanitize_address, gnu::no_sanitize_thread]] bool differ_from_start(
    std::uintptr_t thread_locals, std::uintptr_t image, const ElfW(Phdr) & segment) noexcept {
  // NOLINTBEGIN(performance-no-int-to-ptr): the loader gives numbers.
  for (std::size_t at = 0; at < segment.p_memsz; ++at)
    if (*reinterpret_cast<const volatile char*>(thread_locals + at) !=
        (at < segment.p_filesz ? *reinterpret_cast<const char*>(image + at) : 0))
      return true;
  // NOLINTEND(performance-no-int-to-ptr)
  return false;
}

// The module may be between two calls of a library, such as begin() and end(), which then has no frame on the stack. It
// isn't if that library's thread-locals are still as they began.
std::string_view library_in_use_by(const loaded_module& module, const move_question& asked) noexcept {
  std::string_view found;
  dynamic_section(module).for_each_needed([&](std::string_view needed) {
    const std::string_view file = file_name_of(needed);
    if (is_glibc(file) || is_trusted(file, asked) || names_library(allocators_and_sanitizers, file)) return;
    for_each_segment([&](const dl_phdr_info& library, const ElfW(Phdr) & segment) {
      if (segment.p_type != PT_TLS || file_name_of(library.dlpi_name) != file) return;
      const auto theirs = reinterpret_cast<std::uintptr_t>(library.dlpi_tls_data) + asked.distance_to_thread;
      if (!is_static_thread_local(library.dlpi_tls_data) ||
          differ_from_start(theirs, library.dlpi_addr + segment.p_vaddr, segment))
        found = file;
    });
  });
  return found;
}

void judge_module(std::uintptr_t address, const move_question& asked, message& why) noexcept {
  const loaded_module module = loaded_module::at(address);
  if (!module.path) return void(why << "it was made from code that is in no file");
  const bool is_program = *module.path == 0;
  const std::string_view file = is_program ? "program" : file_name_of(module.path);
  if (is_glibc(file)) return void(why << "glibc has called the code that made it");
  if (is_trusted(file, asked)) return;

  auto name_it = [&]() -> message& { return is_program ? why << "the program" : why << quoted{file}; };
  if (module.tls_size > (is_program ? __atomic_load_n(&bytes_of_own_thread_locals, __ATOMIC_RELAXED) : 0)) {
    name_it() << " has thread-locals";
  } else if (const std::string_view import = import_that_ties(module); !import.empty()) {
    name_it() << " uses " << quoted{import};
  } else if (const std::string_view library = library_in_use_by(module, asked); !library.empty()) {
    name_it() << " may rely on the thread-locals of " << quoted{library};
  } else {
    return;
  }
  why << ". If it keeps nothing of its thread's across a call, add " << (is_program ? "`program`" : "it")
      << " to WEFT_MOVABLE_LIBRARIES";
}

[[gnu::constructor(101)]] void start_judging_modules() noexcept { set_module_judge(judge_module); }

}  // namespace

}  // namespace weft::detail
