// Plain threads for tasks that must not queue, because one may wait for another. Each task gets an idle thread or a new
// one, so the only limit is the system's.
#pragma once

#include <cstddef>
#include <functional>
#include <weft/clock.hpp>
#include <weft/detail/wait_list.hpp>

#include "runtime/src/blocking/pool_threads.hpp"
#include "runtime/src/settings/settings.hpp"

namespace weft::detail {

class thread_cache {
 public:
  using task = std::function<void()>;

  /// A task on its way to a thread.
  struct launch {
    task work;
    thread_cache* cache = nullptr;
    bool keeps_thread = false;
    bool belongs_to_thread = false;
  };

  explicit thread_cache(const resolved_settings& settings);

  /// A task that needs more than a thread's usual stack gets a thread that isn't kept. If it throws
  /// std::system_error or std::bad_alloc, the task has not run.
  void start(task work, std::size_t least_stack = 0);
  /// The same without allocating, for a caller that keeps `first` until its task has begun. Returns zero or the error.
  int try_start(launch& first, std::size_t least_stack = 0) noexcept;
  /// Waits for the tasks, which are about to end, and then for the threads.
  void close() noexcept;
  std::size_t size() const noexcept;

 private:
  static void* serve(void* first);
  /// Null if none came. The lock is held before and after.
  launch* await_task(std::unique_lock<spin_lock>& guard) noexcept;

  const clock::duration idle_time_;
  const std::size_t stack_size_;
  pool_threads threads_;

  mutable spin_lock lock_;
  wait_list idle_;  // latest first, so that a light load leaves the others to time out
  std::size_t size_ = 0;
  bool is_closing_ = false;
};

}  // namespace weft::detail
