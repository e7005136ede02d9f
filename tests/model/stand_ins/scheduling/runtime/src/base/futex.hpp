// Only the watcher sleeps on a futex.
#pragma once

#include "runtime/src/base/clock.hpp"
#include "runtime/src/base/wakeup_fd.hpp"

namespace weft::detail {

/// A model has one of these.
struct model_futex {
  model_futex() { only = this; }

  static inline model_futex* only;
  wakeup_fd bell;
};

inline bool futex_wait(const atomic<std::uint32_t>& word, std::uint32_t seen, clock::time_point limit) {
  if (word.load(seq_cst) != seen || model_futex::only->bell.await(limit != never)) return false;
  model_time::reach(limit);
  return true;
}

inline void futex_wake_all(const atomic<std::uint32_t>* /*word*/) { model_futex::only->bell.ring(); }

}  // namespace weft::detail
