#include "runtime/src/context.hpp"

#include <pthread.h>

namespace weft::detail {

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
