#include "io/hook/base/thread_addresses.hpp"

#include <netdb.h>

#include <cstdint>
#include <mutex>
#include <weft/errno.hpp>

#include "runtime/src/api/hook_support.hpp"

namespace weft::detail {

namespace {

using stack_word = volatile std::uintptr_t;

// It reads dead slots, padding and red zones. Its own frame lies below them all, and keeps no old address.
[[gnu::noinline, gnu::no_sanitize_address, gnu::no_sanitize_thread]] void replace_addresses(
    void* first, void* end, std::uintptr_t shift) noexcept {
  // All of them lie at a fixed distance from the thread pointer, which compilers for aarch64 keep instead.
  const void* const present[] = {errno_address(), h_errno_address(), static_cast<void*>(&std::__once_callable),
                                 reinterpret_cast<void*>(&std::__once_call),
#if defined(__aarch64__)
                                 __builtin_thread_pointer()
#endif
  };
  for (auto* word = static_cast<stack_word*>(first); word + 1 <= end; ++word)
    for (const void* each : present)
      if (*word - shift == reinterpret_cast<std::uintptr_t>(each)) *word = reinterpret_cast<std::uintptr_t>(each);
}

[[gnu::noinline, gnu::no_sanitize_address, gnu::no_sanitize_thread]] void mend_callers(std::uintptr_t shift) noexcept {
  void *const first = __builtin_dwarf_cfa(), *const end = current_stack_of(current_fiber()).first_frame;
#if defined(VALGRIND_DISABLE_ERROR_REPORTING)
  VALGRIND_DISABLE_ERROR_REPORTING;
#endif
  replace_addresses(first, end, shift);
#if defined(VALGRIND_ENABLE_ERROR_REPORTING)
  VALGRIND_ENABLE_ERROR_REPORTING;
#elif defined(WEFT_ASAN)
  // ASan keeps some locals in fake frames, which the real ones point to.
  void* const fakes = __asan_get_current_fake_stack();
  for (auto* word = static_cast<void* volatile*>(first); fakes && word < end; ++word)
    if (void *low = nullptr, *high = nullptr; __asan_addr_is_in_fake_stack(fakes, *word, &low, &high))
      replace_addresses(low, high, shift);
#endif
}

}  // namespace

[[gnu::noinline]] int* h_errno_address() noexcept {
  int* address = __h_errno_location();
  asm volatile("" : "+r"(address) : : "memory");
  return address;
}

[[gnu::noinline]] void mend_thread_addresses(const int* old_errno) noexcept {
  __builtin_unwind_init();  // puts every register that a call preserves into this frame
  mend_callers(reinterpret_cast<std::uintptr_t>(old_errno) - reinterpret_cast<std::uintptr_t>(errno_address()));
  asm volatile("" : : : "memory");  // so that is no tail call
}

}  // namespace weft::detail
