#include "runtime/src/api/process.hpp"

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <mutex>

#include "runtime/src/base/clock.hpp"
#include "runtime/src/base/per_thread.hpp"
#include "runtime/src/base/process_state.hpp"
#include "runtime/src/base/system_call.hpp"
#include "runtime/src/explain/diagnostics.hpp"
#include "runtime/src/fiber/forked_child.hpp"
#include "runtime/src/fiber/hook_off.hpp"
#include "runtime/src/poll/descriptor.hpp"
#include "runtime/src/scheduler/scheduler.hpp"
#include "runtime/src/settings/cpu_claims.hpp"

namespace weft::detail {

struct exit_hook_state {
  bool is_registered = false, is_armed = false;
  scheduler* own_runtime = nullptr;
};
WEFT_PER_THREAD(exit_hook, exit_hook_state);
// The default runtime is frozen before statics are destroyed. A destructor that starts fibers gets this one instead.
WEFT_PER_THREAD(runtime_during_exit, scheduler*);

namespace {

std::mutex starting_default;
atomic<scheduler*> default_runtime{nullptr};
std::shared_ptr<blocking_pool>* threads_blocking_pool = nullptr;  // under starting_default

// The code that goes on to run on this stack, in exit() or in a forked child, has no worker to park on.
void leave_fiber_behind() noexcept {
  if (!current_fiber_if_any() || !runtime_of(current_fiber())) return;
  const fiber& left = current_fiber();
  current_fiber_slot().store(nullptr, relaxed);
  current_fiber().scope = left.scope;
  current_fiber().pins = left.pins;
  current_fiber().unhooked = left.unhooked;
  current_fiber().thread_locks = left.thread_locks;
  as_thread(current_fiber()).runtime = nullptr;
}

void freeze_default() noexcept {
  mark_exiting_thread();
  if (scheduler* started = default_runtime.load(acquire)) started->freeze();
  if (scheduler* started = std::exchange(runtime_during_exit(), nullptr)) started->freeze();
  diagnostics::report_at_exit();
}

// exit() destroys its caller's thread-locals before anything else, so this stops the fibers before any static goes.
// A handler given to atexit would run after the destructors of statics that were made later than it.
void arm_exit_hook() noexcept {
  exit_hook().is_armed = true;
  if (std::exchange(exit_hook().is_registered, true)) return;
  call_at_end_of_thread([](void*) {
    if (!exit_hook().is_armed) return;
    const hook_off plain;
    use_virtual_time(nullptr);
    if (exit_hook().own_runtime) exit_hook().own_runtime->freeze();
    freeze_default();
    leave_fiber_behind();
  });
}

std::uint64_t count_other_fibers(const fiber* forker) noexcept {
  const shared_state* own = forker ? runtime_of(*forker) : nullptr;
  scheduler* usual = default_runtime.load(relaxed);
  const std::uint64_t on_default = usual && usual != own ? usual->live_fibers() : 0;
  return on_default + (own ? own->live_fibers() - (forker->id() != 0 ? 1 : 0) : 0);
}

void after_fork_in_child() noexcept {
  note_fibers_left_in_parent(count_other_fibers(current_fiber_if_any()));
  cpu_claims::reset_after_fork();
  count_fork();
  use_virtual_time(nullptr);
  std::construct_at(&starting_default);
  default_runtime.store(nullptr, relaxed);
  threads_blocking_pool = nullptr;
  descriptor::reset_all_after_fork();
  diagnostics::reset_after_fork();
  fiber* const forker = current_fiber_if_any();
  leave_fiber_behind();
  if (forker) forker->host = nullptr;
}

[[gnu::constructor]] void watch_process() noexcept {
  // Any other thread, such as one that loads weft with dlopen, may end without the process doing so.
  if (id_of_this_thread() == getpid()) arm_exit_hook();
  pthread_atfork(nullptr, nullptr, after_fork_in_child);
}

scheduler& start_undestroyed_runtime() {
  scheduler& started = scheduler_of(*new runtime);
  // For an exit() on some other plain thread.
  static_cast<void>(std::atexit(freeze_default));
  return started;
}

}  // namespace

scheduler& default_scheduler() {
  if (is_exiting_thread()) [[unlikely]] {
    if (!runtime_during_exit()) runtime_during_exit() = &start_undestroyed_runtime();
    return *runtime_during_exit();
  }
  if (scheduler* started = default_runtime.load(acquire)) return *started;
  tell_of_fibers_left_in_parent();
  const std::lock_guard guard(starting_default);
  if (!default_runtime.load(relaxed)) default_runtime.store(&start_undestroyed_runtime(), release);
  return *default_runtime.load(relaxed);
}

blocking_pool& blocking_pool_of_plain_threads() {
  const std::lock_guard guard(starting_default);
  if (!threads_blocking_pool)
    threads_blocking_pool = new auto(std::make_shared<blocking_pool>(resolve_settings({}), "name look-ups"));
  return **threads_blocking_pool;
}

exit_watch::exit_watch(scheduler& own) noexcept {
  arm_exit_hook();
  exit_hook().own_runtime = &own;
}

exit_watch::~exit_watch() { exit_hook().is_armed = false; }

}  // namespace weft::detail
