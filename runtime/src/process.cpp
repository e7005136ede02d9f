#include "runtime/src/process.hpp"

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <mutex>

#include "runtime/src/clock.hpp"
#include "runtime/src/descriptor.hpp"
#include "runtime/src/scheduler.hpp"

namespace weft::detail {
namespace {

spin_lock starting_default;
atomic<scheduler*> default_pool{nullptr};
std::shared_ptr<blocking_pool>* threads_blocking_pool = nullptr;  // under starting_default
atomic<std::uint32_t> forks{0};

constinit thread_local bool exiting = false;
// The default runtime is frozen before statics are destroyed. A destructor that starts fibers gets this one instead.
constinit thread_local scheduler* pool_during_exit = nullptr;

// The code that goes on to run on this stack, in exit() or in a forked child, has no worker to park on.
void leave_fiber_behind() noexcept {
  fiber& left = current_fiber();
  if (!left.host) return;
  current_fiber_slot().store(nullptr, relaxed);
  current_fiber().scope = left.scope;
  current_fiber().pins = left.pins;
  current_fiber().unhooked = left.unhooked;
}

void freeze_default() noexcept {
  exiting = true;
  if (scheduler* pool = default_pool.load(acquire)) pool->freeze();
  if (scheduler* pool = std::exchange(pool_during_exit, nullptr)) pool->freeze();
  diagnostics::report_at_exit();
}

// exit() destroys its caller's thread-locals before anything else, so this stops the fibers before any static goes.
// A handler given to atexit would run after the destructors of statics that were made later than it.
struct exit_hook {
  bool armed = false;
  scheduler* own_pool = nullptr;

  ~exit_hook() {
    if (!armed) return;
    use_virtual_time(nullptr);
    if (own_pool) own_pool->freeze();
    freeze_default();
    leave_fiber_behind();
  }
};
thread_local exit_hook hook;

void after_fork_in_child() noexcept {
  forks.fetch_add(1, relaxed);
  use_virtual_time(nullptr);
  std::construct_at(&starting_default);
  default_pool.store(nullptr, relaxed);
  threads_blocking_pool = nullptr;
  descriptor::reset_all_after_fork();
  diagnostics::reset_after_fork();
  fiber& forker = current_fiber();
  leave_fiber_behind();
  forker.host = nullptr;
}

[[gnu::constructor]] void watch_process() noexcept {
  // Any other thread, such as one that loads weft with dlopen, may end without the process doing so.
  if (gettid() == getpid()) hook.armed = true;
  pthread_atfork(nullptr, nullptr, after_fork_in_child);
}

scheduler& start_immortal() {
  scheduler& started = scheduler_of(*new runtime);
  // For an exit() on some other plain thread.
  static_cast<void>(std::atexit(freeze_default));
  return started;
}

}  // namespace

scheduler& default_scheduler() {
  if (exiting) [[unlikely]]
    return *(pool_during_exit ? pool_during_exit : pool_during_exit = &start_immortal());
  if (scheduler* pool = default_pool.load(acquire)) return *pool;
  const std::lock_guard guard(starting_default);
  if (!default_pool.load(relaxed)) default_pool.store(&start_immortal(), release);
  return *default_pool.load(relaxed);
}

blocking_pool& blocking_pool_of_plain_threads() {
  const std::lock_guard guard(starting_default);
  if (!threads_blocking_pool) threads_blocking_pool = new auto(std::make_shared<blocking_pool>(resolve_settings({})));
  return **threads_blocking_pool;
}

std::uint32_t fork_count() noexcept { return forks.load(relaxed); }

bool is_exiting_thread() noexcept { return exiting; }

exit_watch::exit_watch(scheduler& pool) noexcept {
  hook.armed = true;
  hook.own_pool = &pool;
}

exit_watch::~exit_watch() { hook.armed = false; }

}  // namespace weft::detail
