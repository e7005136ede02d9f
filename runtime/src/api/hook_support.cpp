#include "runtime/src/api/hook_support.hpp"

#include <memory>
#include <utility>

#include "runtime/src/base/named_thread.hpp"
#include "runtime/src/fiber/carried_state.hpp"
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

hooked_wait::hooked_wait(fiber& self) noexcept
    : self_(self), outer_(std::exchange(self.hooked_call, call_stage::waiting)) {
  if (self.host) this_dispatcher().begin_hooked_wait();
}

hooked_wait::~hooked_wait() {
  if (std::exchange(self_.hooked_call, outer_) == call_stage::moved) {
    ++self_.pins, ++this_dispatcher().pinned_fibers;  // for the pin's destructor
  } else if (self_.host) {
    this_dispatcher().counters().hooked_waits.take_back();
  }
}

void note_signal_mask(fiber& self, std::uint64_t before, std::uint64_t after) noexcept {
  carried_state::note_signal_mask(self, before, after);
}

awaited_signals::awaited_signals(fiber& self, std::uint64_t blocked) noexcept : self_(self) {
  if (!self.mask_of_thread) return;
  added_ = blocked & ~*self.mask_of_thread;
  *self.mask_of_thread |= added_;
}

awaited_signals::~awaited_signals() {
  if (self_.mask_of_thread) *self_.mask_of_thread &= ~added_;
}

bool may_keep_thread(const fiber& self) noexcept {
  const shared_state& shared = *runtime_of(self);
  return !is_simulated(self) && (shared.settings().spare_workers == 0 || shared.live().size() < shared.capacity());
}

bool holds_up_fibers(const fiber& self) noexcept {
  shared_state& shared = *runtime_of(self);
  return !host_of(self)->queue().empty() || (shared.settings().spare_workers == 0 && !shared.injected().empty());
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
