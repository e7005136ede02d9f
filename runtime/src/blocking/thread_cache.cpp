#include "runtime/src/blocking/thread_cache.hpp"

#include <algorithm>
#include <memory>
#include <system_error>
#include <utility>

#include "runtime/src/base/kernel_scheduling.hpp"
#include "runtime/src/wait/waiter.hpp"

namespace weft::detail {
namespace {

std::size_t default_thread_stack_size() noexcept {
  pthread_attr_t attributes;
  std::size_t size = 0;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &size);
  pthread_attr_destroy(&attributes);
  return size;
}

thread_cache::task take_task(thread_cache::launch& from) noexcept {
  const std::unique_ptr<thread_cache::launch> owned(from.belongs_to_thread ? &from : nullptr);
  return std::move(from.work);
}

}  // namespace

thread_cache::thread_cache(const resolved_settings& settings)
    : idle_time_(settings.blocking_idle_time),
      stack_size_(std::max(default_thread_stack_size(), settings.stack_size)) {}

void thread_cache::start(task work, std::size_t least_stack) {
  auto* const first = new launch{.work = std::move(work), .belongs_to_thread = true};
  if (const int error = try_start(*first, least_stack)) {
    delete first;
    throw std::system_error(error, std::generic_category(), "weft: can't start a thread for a fiber");
  }
}  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): the thread has it.

int thread_cache::try_start(launch& first, std::size_t least_stack) noexcept {
  first.cache = this;
  first.keeps_thread = least_stack <= stack_size_;
  wakeups woken;
  std::unique_lock guard(lock_);
  if (const wait_link* idle = first.keeps_thread ? idle_.claim_first(woken) : nullptr) {
    *static_cast<launch**>(idle->payload) = &first;
    return 0;
  }
  ++size_;
  guard.unlock();
  const int error = pool_threads::start(serve, &first, std::max(least_stack, stack_size_));
  if (error == 0) return 0;
  guard.lock();
  --size_;
  return error;
}

void* thread_cache::serve(void* first) {
  auto* given = static_cast<launch*>(first);
  thread_cache& cache = *given->cache;
  const bool keeps_thread = given->keeps_thread;
  pthread_setname_np(pthread_self(), "weft-own");
  static_cast<void>(current_fiber());  // which makes the thread known, and must not be left until the lock is held
  std::unique_lock guard(cache.lock_, std::defer_lock);
  for (;; guard.unlock()) {
    if (given) take_task (*given)();
    const bool stays = (keeps_thread && given) || has_child_processes();
    guard.lock();
    if (!stays || cache.is_closing_) break;
    given = cache.await_task(guard);
  }
  --cache.size_;
  cache.threads_.end_calling_thread(guard, cache.is_closing_);
  return nullptr;
}

thread_cache::launch* thread_cache::await_task(std::unique_lock<spin_lock>& guard) noexcept {
  launch* given = nullptr;
  wait_link link{.payload = static_cast<void*>(&given)};
  waiter wait(current_fiber(), {.action = "a task for a cached thread", .ends_by = wait_end::idleness}, uninterruptible,
              to_time_point(idle_time_));
  wait.join(idle_, link, true);
  wait.wait_joined(link, guard);
  guard.lock();
  return given;
}

void thread_cache::close() noexcept {
  wakeups woken;
  std::unique_lock guard(lock_);
  is_closing_ = true;
  idle_.claim_all(woken);
  for (backoff delay; size_ != 0; guard.lock()) {
    guard.unlock();
    woken.deliver();
    delay.pause();
  }
  threads_.join_last(guard);
}

std::size_t thread_cache::size() const noexcept {
  const std::lock_guard guard(lock_);
  return size_;
}

}  // namespace weft::detail
