// Relacy finds deadlocks itself.
#pragma once

namespace weft::detail::census {

inline void enlist_this_thread() {}
inline void fall_asleep() {}
inline void wake_up() {}

struct thread_wait {
  explicit thread_wait(const auto&...) {}
};

}  // namespace weft::detail::census
