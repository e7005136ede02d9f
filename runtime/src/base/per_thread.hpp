// How weft declares its thread-locals. `WEFT_PER_THREAD(naps, int);` gives the function `int& naps()`.
//
// That finds the variable anew at each call, in assembly, because compilers keep a thread-local's address across a
// switch. And it counts the variable's bytes, so that the hook can tell whether a program has thread-locals of its own.
#pragma once

#include <cxxabi.h>

#include <cstddef>

namespace weft::detail {

/// All have one alignment, so the linker leaves no gaps in which one of the program's could hide.
template <class T>
struct alignas(16) thread_slot {
  static_assert(alignof(T) <= 16);
  T value = T();
};

/// In this executable or library.
[[gnu::visibility("hidden")]] inline constinit std::size_t bytes_of_own_thread_locals = 0;

/// The linker keeps what is counted, because the caller has taken its address.
[[gnu::always_inline]] inline bool count_thread_local(const volatile void* /*address*/, std::size_t size) noexcept {
  return __atomic_add_fetch(&bytes_of_own_thread_locals, size, __ATOMIC_RELAXED) != 0;
}

/// Calls `end(argument)` in turn with the destructors of the calling thread's thread-locals.
inline void call_at_end_of_thread(void (*end)(void*), void* argument = nullptr) noexcept {
  abi::__cxa_thread_atexit(end, argument, &bytes_of_own_thread_locals);
}

}  // namespace weft::detail

#if defined(__x86_64__)
#define WEFT_FIND_THREAD_LOCAL(symbol) "movq %%fs:0, %0\n\taddq " #symbol "@gottpoff(%%rip), %0"
#define WEFT_SCRATCH "cc"
#else
#define WEFT_FIND_THREAD_LOCAL(symbol)                                                           \
  "mrs x16, tpidr_el0\n\tadrp %0, :gottprel:" #symbol "\n\tldr %0, [%0, :gottprel_lo12:" #symbol \
  "]\n\tadd %0, %0, "                                                                            \
  "x16"
#define WEFT_SCRATCH "x16"
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a name and a type.

/// For a header. One source file then has WEFT_DEFINE_PER_THREAD.
#define WEFT_DECLARE_PER_THREAD(name, ...)                                             \
  [[gnu::always_inline]] inline __VA_ARGS__& name() noexcept {                         \
    __VA_ARGS__* found;                                                                \
    asm volatile(WEFT_FIND_THREAD_LOCAL(weft_##name) : "=&r"(found) : : WEFT_SCRATCH); \
    return *found;                                                                     \
  }                                                                                    \
  static_assert(true)

/// Neither the variable nor its type may be in an unnamed namespace.
#define WEFT_DEFINE_PER_THREAD(name, ...)                                                                         \
  extern "C" {                                                                                                    \
  [[gnu::used, gnu::visibility("hidden"),                                                                         \
    gnu::tls_model("initial-exec")]] constinit thread_local ::weft::detail::thread_slot<__VA_ARGS__> weft_##name; \
  }                                                                                                               \
  [[maybe_unused]] const bool has_counted_##name = ::weft::detail::count_thread_local(&name(), sizeof weft_##name)

#define WEFT_PER_THREAD(name, ...)            \
  WEFT_DECLARE_PER_THREAD(name, __VA_ARGS__); \
  WEFT_DEFINE_PER_THREAD(name, __VA_ARGS__)

// NOLINTEND(bugprone-macro-parentheses)
