#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// Whether a runtime's workers may still run fibers. Whoever changes that then demands their attention.
class run_state {
 public:
  bool is_halting() const noexcept { return stage_.load(seq_cst) != stage::running; }
  /// Whether its fibers are left where they are, for good.
  bool is_frozen() const noexcept { return stage_.load(relaxed) == stage::frozen; }

  /// The workers leave their loops.
  void end() noexcept { stage_.exchange(stage::ended, seq_cst); }
  /// The workers stop at their next switch, and their threads stay. Returns false if they were halting already.
  bool freeze() noexcept {
    auto expected = stage::running;
    return stage_.compare_exchange_strong(expected, stage::frozen, seq_cst);
  }
  /// For workers that have ended, and left fibers behind.
  void abandon() noexcept { stage_.exchange(stage::frozen, seq_cst); }

  /// For a worker that is halting. Never returns if the runtime is frozen.
  void stay_if_frozen() noexcept {
    if (!is_frozen()) return;
    // Release: pairs with frozen_workers(), so what its fibers did comes before the destructors of statics.
    frozen_workers_.fetch_add(1, release);
    for (;;) pause();
  }
  std::size_t frozen_workers() const noexcept { return frozen_workers_.load(acquire); }

 private:
  enum class stage : std::uint8_t { running, frozen, ended };

  atomic<stage> stage_{stage::running};
  atomic<std::size_t> frozen_workers_{0};
};

}  // namespace weft::detail
