#include "runtime/src/api/hook_support.hpp"

#include <memory>
#include <utility>

#include "runtime/src/base/named_thread.hpp"
#include "runtime/src/fiber/thread_registry.hpp"
#include "runtime/src/scheduler/scheduler.hpp"

namespace weft::detail {

bool is_hook_enabled(const fiber& self) noexcept { return runtime_of(self)->settings().hook; }

std::string_view unhooked_libraries(const fiber& self) noexcept {
  return runtime_of(self)->settings().unhooked_libraries;
}

bool is_simulated(const fiber& self) noexcept { return scheduler_of(*runtime_of(self)).is_simulated(); }

bool shares_thread_with_lock_holders(const fiber& self) noexcept {
  return self.host && this_dispatcher().parked_under_locks != 0;
}

void count_blocked_call(const fiber& self) noexcept {
  if (self.host) host_of(self)->count_blocked_call();
}

hooked_wait::hooked_wait(const fiber& self) noexcept : self_(self) {
  if (self.host) this_dispatcher().begin_hooked_wait();
}

hooked_wait::~hooked_wait() {
  if (self_.host) this_dispatcher().counters().hooked_waits.take_back();
}

void start_on_cached_thread(const fiber& self, std::function<void()> task) {
  scheduler_of(*runtime_of(self)).own_threads().start(std::move(task));
}

void start_background_thread(const char* name, void (*body)()) {
  auto thread = std::make_unique<named_thread>();
  thread->start(name, named_thread::every_signal(), [body] {
    thread_registry::add_this_thread();
    thread_registry::fall_asleep();
    body();
  });
  static_cast<void>(thread.release());  // NOLINT(bugprone-unused-return-value): the thread refers to it.
}

}  // namespace weft::detail
