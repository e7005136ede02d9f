#include "runtime/src/base/sanitizer_check.hpp"

#include <weft/detail/atomic.hpp>

#include "runtime/src/base/message.hpp"
#include "runtime/src/base/sanitizers.hpp"

#if !defined(WEFT_ASAN) && !defined(WEFT_TSAN)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __asan_init();
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_init();
#endif

namespace weft::detail {

void warn_of_unknown_sanitizer() noexcept {
#if !defined(WEFT_ASAN) && !defined(WEFT_TSAN)
  static constinit atomic<bool> has_warned{false};
  const char* const sanitizer = __asan_init ? "address" : __tsan_init ? "thread" : nullptr;
  if (!sanitizer || has_warned.exchange(true, relaxed)) return;
  (message() << "this program was built with -fsanitize=" << sanitizer << " and weft was not, so the sanitizer doesn't "
             << "know of fibers, and may report faults that are none. Build weft with the same flag.")
      .log();
#endif
}

}  // namespace weft::detail
