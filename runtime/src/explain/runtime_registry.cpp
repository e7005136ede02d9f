#include "runtime/src/explain/runtime_registry.hpp"

#include <mutex>

#include "runtime/src/explain/deadlock.hpp"
#include "runtime/src/fiber/thread_registry.hpp"
#include "runtime/src/scheduler/scheduler.hpp"

namespace weft::detail {

constinit runtime_registry known_runtimes;

void runtime_registry::add(diagnostics& runtime) noexcept {
  const std::lock_guard guard(known_threads.lock);
  known_runtimes.runtimes.push_back(runtime);
  known_threads.when_all_asleep.store(look_for_deadlock, relaxed);
  known_threads.when_added = [](pid_t thread) noexcept {
    if (thread == known_runtimes.unknown_thread) known_runtimes.watch_unknown_thread(0);
  };
}

void runtime_registry::remove(diagnostics& runtime) noexcept {
  const std::lock_guard guard(known_threads.lock);
  known_runtimes.watch_unknown_thread(0);
  known_runtimes.runtimes.erase(runtime);
}

long runtime_registry::watch_unknown_thread(pid_t thread) noexcept {
  unknown_thread = thread;
  return wake_at_end_of(runtimes.front()->observed()[0], thread);
}

}  // namespace weft::detail
