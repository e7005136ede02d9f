#pragma once

#include <pthread.h>

#include <cstddef>
#include <mutex>
#include <optional>
#include <weft/detail/spin_lock.hpp>

namespace weft::detail {

/// How the threads of a pool start and end. One that retires is detached. Those that end because the pool closes each
/// join the one before, so the pool keeps no list of them.
class pool_threads {
 public:
  /// Returns zero or the error. A `stack_size` of zero is libc's default.
  static int start(void* (*body)(void*), void* argument, std::size_t stack_size = 0) noexcept;

  // `guard` holds the pool's lock, and gives it up.

  void end_calling_thread(std::unique_lock<spin_lock>& guard, bool is_closing) noexcept;
  void join_last(std::unique_lock<spin_lock>& guard) const noexcept;

 private:
  std::optional<pthread_t> last_ended_;
};

}  // namespace weft::detail
