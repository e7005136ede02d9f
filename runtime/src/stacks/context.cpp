#include "runtime/src/stacks/context.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace weft::detail {

constinit atomic<std::size_t> context::saved_frame_size_{0};

// Boost's versions and build options differ in what they save first. Where a new context keeps its entry point shows
// how much that is: in the place of rbx on x86-64, and of the address to go on at on aarch64.
std::size_t context::measure_saved_frame() noexcept {
#if defined(__x86_64__)
  constexpr std::size_t words_from_entry = 3;
#else
  constexpr std::size_t words_from_entry = 2;
#endif
  void (*const entry)(transfer) = [](transfer) {};
  alignas(16) std::array<std::uintptr_t, 64> stack{};
  auto* frame = static_cast<std::uintptr_t*>(boost::context::detail::make_fcontext(stack.end(), sizeof stack, entry));
  const auto* found = std::find(frame, stack.end(), reinterpret_cast<std::uintptr_t>(entry));
  return (static_cast<std::size_t>(found - frame) + words_from_entry) * sizeof *frame;
}

void context::adopt_thread() noexcept {
  sanitizer_.adopt_thread();
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* bottom = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &bottom, &size);
  pthread_attr_destroy(&attributes);
  memory.bottom = memory.fence = static_cast<std::byte*>(bottom);
  memory.top = memory.bottom + size;
}

}  // namespace weft::detail
