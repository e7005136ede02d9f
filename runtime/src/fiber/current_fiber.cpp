#include "runtime/src/fiber/current_fiber.hpp"

#include "runtime/src/base/per_thread.hpp"
#include "runtime/src/fiber/other_copies.hpp"
#include "runtime/src/fiber/plain_thread.hpp"
#include "runtime/src/fiber/thread_registry.hpp"

namespace weft::detail {

// Neither thread-local has a destructor, so weft still works in the destructors of other thread-locals and of statics.
// The first is no WEFT_PER_THREAD, because every copy of weft in the process has to see the same.
extern "C" {
[[gnu::used, gnu::tls_model("initial-exec")]] constinit thread_local thread_slot<atomic<fiber*>> weft_running_fiber;
}
[[maybe_unused]] const bool has_counted_running_fiber =
    count_thread_local(current_fiber_if_any(), sizeof weft_running_fiber);
WEFT_PER_THREAD(record_of_thread, plain_thread);
WEFT_PER_THREAD(will_drop_extras, bool);

[[gnu::noinline]] fiber& become_plain_thread() noexcept {
  stop_if_called_from_other_copy();
  plain_thread& own = record_of_thread();
  own.id_or_mark.store(reinterpret_cast<std::uintptr_t>(&own) | fiber::thread_mark, relaxed);
  own.random = quick_random(&own);
  current_fiber_slot().store(&own, relaxed);
  thread_registry::add_this_thread();
  return own;
}

atomic<fiber*>& current_fiber_slot() noexcept { return weft_running_fiber.value; }

void drop_extras_at_end_of_thread() {
  if (std::exchange(will_drop_extras(), true)) return;
  call_at_end_of_thread([](void*) {
    record_of_thread().destroy_locals();
    record_of_thread().drop_extras();
  });
}

}  // namespace weft::detail
