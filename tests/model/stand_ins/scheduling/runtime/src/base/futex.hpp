// Only the watcher and one retired spare sleep on a futex, each on its own.
#pragma once

#include "runtime/src/base/clock.hpp"
#include "runtime/src/base/wakeup_fd.hpp"

namespace weft::detail {

/// A model has one of these.
struct model_futex {
  model_futex() { only = this; }

  wakeup_fd& bell_of(const void* word) {
    for (auto& [owner, bell] : bells)
      if (!owner || owner == word) return owner = word, bell;
    misuse("a model has too many futexes");
  }

  static inline model_futex* only;
  std::array<std::pair<const void*, wakeup_fd>, 4> bells{};
};

inline bool futex_wait(const atomic<std::uint32_t>& word, std::uint32_t seen, clock::time_point limit) {
  if (word.load(seq_cst) != seen || model_futex::only->bell_of(&word).await(limit != never)) return false;
  model_time::reach(limit);
  return true;
}

inline void futex_wake_all(const atomic<std::uint32_t>* word) { model_futex::only->bell_of(word).ring(); }

}  // namespace weft::detail
