#include "runtime/src/blocking/thread_cache.hpp"

#include <algorithm>
#include <memory>
#include <system_error>
#include <utility>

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

}  // namespace

struct thread_cache::first_task {
  thread_cache& cache;
  task work;
  bool keeps_thread;
};

thread_cache::thread_cache(const resolved_settings& settings)
    : idle_time_(settings.blocking_idle_time),
      stack_size_(std::max(default_thread_stack_size(), settings.stack_size)),
      threads_(settings) {}

void thread_cache::start(task work, std::size_t least_stack) {
  const bool is_usual = least_stack <= stack_size_;
  auto first = std::make_unique<first_task>(*this, std::move(work), is_usual);
  wakeups woken;
  std::unique_lock guard(lock_);
  if (const wait_link* idle = is_usual ? idle_.claim_first(woken) : nullptr)
    return static_cast<task*>(idle->payload)->swap(first->work);
  ++size_;
  guard.unlock();
  if (const int error = threads_.start(serve, first.get(), std::max(least_stack, stack_size_))) {
    guard.lock();
    --size_;
    guard.unlock();
    throw std::system_error(error, std::generic_category(), "weft: can't start a thread for a fiber");
  }
  static_cast<void>(first.release());  // NOLINT(bugprone-unused-return-value): the thread has it.
}

void* thread_cache::serve(void* first) {
  auto [cache, work, keeps_thread] = std::move(*std::unique_ptr<first_task>(static_cast<first_task*>(first)));
  pthread_setname_np(pthread_self(), "weft-own");
  static_cast<void>(current_fiber());  // which makes the thread known, and must not be left until the lock is held
  std::unique_lock guard(cache.lock_, std::defer_lock);
  for (;; guard.unlock()) {
    std::exchange(work, nullptr)();
    guard.lock();
    if (!keeps_thread || cache.is_closing_ || !(work = cache.await_task(guard))) break;
  }
  --cache.size_;
  cache.threads_.end_calling_thread(guard, cache.is_closing_);
  return nullptr;
}

thread_cache::task thread_cache::await_task(std::unique_lock<spin_lock>& guard) noexcept {
  task given;
  wait_link link{.payload = &given};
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
