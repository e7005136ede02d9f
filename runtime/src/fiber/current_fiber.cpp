#include "runtime/src/fiber/current_fiber.hpp"

#include "runtime/src/fiber/other_copies.hpp"
#include "runtime/src/fiber/plain_thread.hpp"
#include "runtime/src/fiber/thread_registry.hpp"

namespace weft::detail {

// Neither thread-local has a destructor, so weft still works in the destructors of other thread-locals and of statics.
extern "C" {
[[gnu::used, gnu::tls_model("initial-exec")]] constinit thread_local atomic<fiber*> weft_running_fiber{nullptr};
}

namespace {

constinit thread_local plain_thread this_thread;

struct thread_cleanup {
  ~thread_cleanup() {
    this_thread.destroy_locals();
    this_thread.drop_extras();
  }
};

}  // namespace

[[gnu::noinline]] fiber& become_plain_thread() noexcept {
  stop_if_called_from_other_copy();
  this_thread.id_or_mark.store(reinterpret_cast<std::uintptr_t>(&this_thread) | fiber::thread_mark, relaxed);
  this_thread.random = quick_random(&this_thread);
  weft_running_fiber.store(&this_thread, relaxed);
  thread_registry::add_this_thread();
  return this_thread;
}

atomic<fiber*>& current_fiber_slot() noexcept { return weft_running_fiber; }

void drop_extras_at_end_of_thread() { thread_local const thread_cleanup cleanup; }

}  // namespace weft::detail
