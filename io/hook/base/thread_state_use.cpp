// Whether a module may keep something for each thread across a hooked call. No scan of a stack would find that, so such
// a call stays on its thread.
#include <algorithm>
#include <string_view>

#include "io/hook/base/loaded_module.hpp"
#include "io/hook/base/real_calls.hpp"
#include "runtime/src/api/hook_support.hpp"
#include "runtime/src/base/per_thread.hpp"

namespace weft::detail {

namespace {

// tests/hook/clients/ moves their calls. libstdc++'s exceptions and OpenSSL's errors follow the fiber.
constexpr std::string_view tested_libraries = "libweft, libstdc++, libssl, libcrypto, libpq, libhiredis, libcurl";

constexpr std::string_view calls_for_thread_state[] = {"pthread_getspecific",
                                                       "__pthread_getspecific",
                                                       "tss_get",
                                                       "uselocale",
                                                       "__res_state",
                                                       "__pthread_register_cancel",
                                                       "setfsuid",
                                                       "setfsgid",
                                                       "setns",
                                                       "unshare"};
// These say nothing about the program, which has weft's own code in it.
constexpr std::string_view calls_that_weft_makes_too[] = {"pthread_self", "thrd_current", "gettid",
                                                          "_pthread_cleanup_push"};

class import_table {
 public:
  explicit import_table(const loaded_module& module) noexcept : module_(module) {}

  /// The name of the first import for which `test(name, is_thread_local)` holds, or nothing.
  std::string_view find(auto test) const noexcept {
    const auto* const symbols = table<ElfW(Sym)>(DT_SYMTAB);
    for (const auto& used :
         {relocations(DT_JMPREL, DT_PLTRELSZ), relocations(DT_RELA, DT_RELASZ).subspan(entry(DT_RELACOUNT))})
      for (const ElfW(Rela) & each : used) {
        const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(each.r_info)];
        if (symbol.st_shndx != SHN_UNDEF || symbol.st_name == 0) continue;
        const std::string_view name = table<char>(DT_STRTAB) + symbol.st_name;
        if (test(name, ELF64_ST_TYPE(symbol.st_info) == STT_TLS)) return name;
      }
    return {};
  }

 private:
  std::uintptr_t entry(std::int64_t tag) const noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives numbers.
    for (const auto* each = reinterpret_cast<const ElfW(Dyn)*>(module_.dynamic_section); each && each->d_tag != DT_NULL;
         ++each)
      if (each->d_tag == tag) return each->d_un.d_val;
    return 0;
  }
  // glibc has added the base, unless the section is read-only.
  template <class T>
  const T* table(std::int64_t tag) const noexcept {
    const std::uintptr_t address = entry(tag);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): as above.
    return reinterpret_cast<const T*>(address < module_.base ? address + module_.base : address);
  }
  std::span<const ElfW(Rela)> relocations(std::int64_t tag, std::int64_t size_tag) const noexcept {
    return {table<ElfW(Rela)>(tag), entry(size_tag) / sizeof(ElfW(Rela))};
  }

  const loaded_module& module_;
};

void judge_module(std::uintptr_t address, std::string_view movable, message& why) noexcept {
  const loaded_module module = loaded_module::at(address);
  if (!module.path) return void(why << "it was made from code that is in no file");
  const bool is_program = *module.path == 0;
  const std::string_view path = is_program ? "program" : module.path, file = path.substr(path.rfind('/') + 1);
  if (file.starts_with("libc.so") || file.starts_with("libpthread.so") || file.starts_with("ld-linux"))
    return void(why << "glibc has called the code that made it");
  if (names_library(tested_libraries, path) || names_library(movable, path)) return;

  const std::size_t wefts_own = is_program ? __atomic_load_n(&bytes_of_own_thread_locals, __ATOMIC_RELAXED) : 0;
  const bool has_thread_locals = module.tls_size > wefts_own;
  auto ties = [&](std::string_view name, bool is_thread_local) {
    // The addresses of std::call_once's two are mended, as that of errno is.
    if (is_thread_local) return !is_program || !(name == "weft_running_fiber" || name.find("__once_call") != SIZE_MAX);
    return std::ranges::count(calls_for_thread_state, name) != 0 ||
           (!is_program && std::ranges::count(calls_that_weft_makes_too, name) != 0);
  };
  const std::string_view import = has_thread_locals ? "" : import_table(module).find(ties);
  if (!has_thread_locals && import.empty()) return;
  is_program ? why << "the program" : why << quoted{file};
  has_thread_locals ? why << " has thread-locals" : why << " uses " << quoted{import};
  why << ". If it keeps nothing of its thread's across a call, add " << (is_program ? "`program`" : "it")
      << " to WEFT_MOVABLE_LIBRARIES";
}

[[gnu::constructor(101)]] void start_judging_modules() noexcept { set_module_judge(judge_module); }

}  // namespace

}  // namespace weft::detail

#if defined(__clang__)
#define WEFT_UNINSTRUMENTED [[clang::disable_sanitizer_instrumentation]]
#else
#define WEFT_UNINSTRUMENTED [[gnu::no_sanitize("address", "thread", "undefined")]]
#endif

// It is hidden, so only the program's own calls come here. A sanitizer's may be among them, before it has started.
extern "C" [[gnu::visibility("hidden")]] pthread_t weft_pthread_self() noexcept asm("pthread_self");

WEFT_UNINSTRUMENTED pthread_t weft_pthread_self() noexcept {
  if (weft::detail::fiber* self = weft::detail::current_fiber_if_any()) weft::detail::note_question_for_thread(*self);
  return thrd_current();
}
