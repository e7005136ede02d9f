#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/detail/atomic.hpp>
#include <weft/detail/runnable.hpp>

namespace weft::detail {

/// Which fibers a worker runs, besides those that are pinned to it. A fixed worker is always active. For a spare the
/// watcher decides, and then demands its attention. Only the spare itself retires, and only while it is inactive.
class activity {
 public:
  enum kind : std::uint8_t { retired, inactive, high_only, active };

  kind get() const noexcept { return kind_.load(seq_cst); }
  /// How many priorities it serves, from the highest.
  std::size_t priorities() const noexcept {
    const kind now = get();
    return now == active ? priority_count : now == high_only ? 1 : 0;
  }

  /// For a worker that has no thread.
  void reset(kind next) noexcept { kind_.exchange(next, seq_cst); }
  /// The watcher and the spare race with these two. Each returns whether it was first.
  bool change(kind next) noexcept {
    kind seen = get();
    return seen != retired && kind_.compare_exchange_strong(seen, next, seq_cst);
  }
  bool retire() noexcept {
    kind expected = inactive;
    return kind_.compare_exchange_strong(expected, retired, seq_cst);
  }

 private:
  atomic<kind> kind_{retired};
};

}  // namespace weft::detail
