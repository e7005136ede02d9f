// A program that has asked for its thread may rely on the answer, so that fiber's hooked calls don't move. The hook's
// own code asks thrd_current instead.
#include <threads.h>

#include "runtime/src/api/hook_support.hpp"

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
