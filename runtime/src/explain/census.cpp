#include "runtime/src/explain/census.hpp"

#include <pthread.h>
#include <unistd.h>

#include <memory>
#include <mutex>
#include <utility>

#include "runtime/src/explain/deadlock.hpp"
#include "runtime/src/scheduler.hpp"

namespace weft::detail::census {

constinit roll everyone;

namespace {

constinit thread_local known_thread this_thread;

// Acquire and release: whoever leaves nobody awake sees all that the others did before they slept.
void count_one_less() noexcept {
  const std::uint64_t activity = everyone.activity.fetch_sub(1, acq_rel) - 1;
  if (static_cast<std::uint32_t>(activity) == 0) look_for_deadlock(activity);
}

void delist_this_thread(void* /*key's value*/) noexcept {
  {
    const std::lock_guard guard(everyone.lock);
    everyone.threads.erase(this_thread);
    --everyone.thread_count;
    if (std::exchange(this_thread.id, 0) == getpid()) everyone.has_main_thread = false;
  }
  count_one_less();
}

// A key and not a thread_local's destructor, which would never run if it were first needed in that of another key.
bool delist_at_end_of_thread() noexcept {
  static pthread_key_t key;
  static bool has_key = false;
  if (!has_key) has_key = pthread_key_create(&key, delist_this_thread) == 0;
  return has_key && pthread_setspecific(key, &this_thread) == 0;
}

void show(const fiber* waiting, bool is_idle) noexcept {
  const std::lock_guard guard(this_thread.lock);
  this_thread.waiting = waiting;
  this_thread.is_idle = is_idle;
}

}  // namespace

long roll::watch_stranger(pid_t thread) noexcept {
  stranger = thread;
  return runtimes.front()->pool()[0].events().rouse_at_end_of(thread);
}

void enlist_this_thread() noexcept {
  const pid_t id = gettid(), process = getpid();
  const std::lock_guard guard(everyone.lock);
  if (this_thread.id != 0 || !delist_at_end_of_thread()) return;
  this_thread.id = id;
  wake_up();
  everyone.threads.push_back(this_thread);
  ++everyone.thread_count;
  if (id == process) everyone.has_main_thread = true;
  if (id == everyone.stranger) everyone.watch_stranger(0);
}

void enlist(diagnostics& runtime) noexcept {
  const std::lock_guard guard(everyone.lock);
  everyone.runtimes.push_back(runtime);
}

void delist(diagnostics& runtime) noexcept {
  const std::lock_guard guard(everyone.lock);
  everyone.watch_stranger(0);
  everyone.runtimes.erase(runtime);
}

void reset_after_fork() noexcept {
  std::construct_at(&everyone);
  const bool was_listed = this_thread.id != 0;
  std::construct_at(&this_thread);
  if (was_listed) enlist_this_thread();
}

void fall_asleep() noexcept {
  if (this_thread.id != 0) count_one_less();
}

void wake_up() noexcept {
  if (this_thread.id != 0) everyone.activity.fetch_add(roll::one_waking, acq_rel);
}

thread_wait::thread_wait(const fiber& self, wait_end ends_by, clock::time_point limit) noexcept
    : is_helpless_(ends_by == wait_end::idleness || (ends_by == wait_end::other_code && limit == never)) {
  show(&self, ends_by == wait_end::idleness);
  if (is_helpless_) fall_asleep();
}

thread_wait::~thread_wait() {
  if (is_helpless_) wake_up();
  show(nullptr, false);
}

}  // namespace weft::detail::census
