#pragma once

#include <pthread.h>

#include <cstddef>
#include <mutex>
#include <optional>
#include <weft/detail/spin_lock.hpp>

#include "runtime/src/settings/cpu_budget.hpp"
#include "runtime/src/settings/settings.hpp"

namespace weft::detail {

/// How the threads of a pool start and end. One that retires is detached. Those that end because the pool closes each
/// join the one before, so the pool keeps no list of them.
class pool_threads {
 public:
  explicit pool_threads(const resolved_settings& settings);

  /// Returns zero or the error. A `stack_size` of zero is libc's default.
  int start(void* (*body)(void*), void* argument, std::size_t stack_size = 0) const noexcept;

  // `guard` holds the pool's lock, and gives it up.

  void end_calling_thread(std::unique_lock<spin_lock>& guard, bool is_closing) noexcept;
  void join_last(std::unique_lock<spin_lock>& guard) const noexcept;

 private:
  std::optional<cpu_mask> cpus_;  // a thread would otherwise inherit a pinned worker's one CPU
  std::optional<pthread_t> last_ended_;
};

}  // namespace weft::detail
