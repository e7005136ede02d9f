// Relacy's threads all run on one real thread, so they can't have thread-locals.
#pragma once

#include "tests/model/model.hpp"

namespace weft::detail {

struct fiber;

/// A model has one of these.
struct running_fibers {
  running_fibers() { all = this; }

  static inline running_fibers* all;
  std::array<atomic<fiber*>, most_threads> on_thread;
};

inline atomic<fiber*>& current_fiber_slot() { return running_fibers::all->on_thread.at(rl::thread_index()); }
inline fiber* current_fiber_if_any() { return current_fiber_slot().load(relaxed); }
inline fiber& current_fiber() { return *current_fiber_slot().load(relaxed); }
inline void drop_extras_at_end_of_thread() {}

}  // namespace weft::detail
