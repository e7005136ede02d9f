#pragma once

#include <cstdint>
#include <weft/clock.hpp>
#include <weft/detail/atomic.hpp>

#include "runtime/src/base/futex.hpp"

namespace weft::detail {

/// How the watcher sleeps and is woken. It rests, with no time limit, only while every worker sleeps:
///
///   a worker that wakes                 the watcher
///     shows that it is awake              begin_rest(): says so, and fences
///     end_rest(): fences, and looks       looks at every worker once more
class watcher_alarm {
 public:
  void end_rest() noexcept {
    full_fence();
    if (is_resting_.load(relaxed) && is_resting_.exchange(false, relaxed)) ring();
  }
  void ring() noexcept {
    rings_.fetch_add(1, seq_cst);
    futex_wake_all(&rings_);
  }

  // For the watcher, which reads rings() before it looks for what they might have been about.

  std::uint32_t rings() const noexcept { return rings_.load(seq_cst); }
  void begin_rest() noexcept {
    is_resting_.store(true, relaxed);
    full_fence();
  }
  void sleep(std::uint32_t rings_seen, clock::time_point limit) noexcept {
    futex_wait(rings_, rings_seen, limit);
    if (is_resting_.load(relaxed)) is_resting_.store(false, relaxed);
  }

 private:
  atomic<bool> is_resting_{false};
  atomic<std::uint32_t> rings_{0};
};

}  // namespace weft::detail
