// The one atomic word that decides how a wait ends, and who makes the waiter run again.
//
// These are two questions, because a waiter may be *woken to recheck*: woken without its wait being decided, so that it
// looks at its deadline again. Timers and deadline resets only ever do that, so a stale one is harmless and none is
// ever called off. The waiter itself decides that it has timed out.
//
//   open | asleep  --claim-->  the winning link     the claimer owes the wake-up
//   open | asleep  --cancel->  nobody               the canceller owes it
//   open | asleep  --wake_to_recheck-->  open       the waker owes it
//   open           --claim, cancel or give_up-->    as above, but nothing is owed: the waiter is already awake
//   open           --sleep_again-->  open | asleep
//
// Whoever clears `asleep` owes exactly one wake-up, and the waiter doesn't go on until it has had it.
#pragma once

#include <cstdint>
#include <weft/detail/atomic.hpp>

namespace weft::detail {

class wait_word {
 public:
  enum class verdict : std::uint8_t {
    lost,        // the wait was decided already, or there is none
    won_awake,   // it is decided now, and the waiter will notice by itself
    won_asleep,  // it is decided now, and the caller must wake the waiter
  };

  /// Starts a wait that nothing but a claim can end. The lock of the list that it joins publishes the store.
  void open_to_claims_only() noexcept { word_.store(open | asleep, release); }

  /// Sequentially consistent, as is every look at the word by cancel() and wake_to_recheck(). The waiter opens and then
  /// reads its cancel flag, deadline and timer; the others write one of those and then look here. So one sees the
  /// other.
  void open_to_interrupts(bool can_cancel) noexcept {
    word_.exchange(open | asleep | (can_cancel ? cancellable : 0), seq_cst);
  }

  /// `winner` is an address with its three low bits clear.
  verdict claim(const void* winner) noexcept { return decide(open, reinterpret_cast<std::uintptr_t>(winner)); }
  verdict cancel() noexcept { return decide(open | cancellable, nobody); }
  verdict give_up() noexcept { return decide(open, nobody); }

  /// Returns whether the caller must wake the waiter.
  bool wake_to_recheck() noexcept {
    for (std::uintptr_t seen = word_.load(seq_cst); seen & asleep;)
      if (word_.compare_exchange_weak(seen, seen & ~asleep, seq_cst)) return true;
    return false;
  }

  /// For a waiter that was woken to recheck. Returns false if its wait has been decided meanwhile.
  bool sleep_again() noexcept {
    for (std::uintptr_t seen = word_.load(relaxed); seen & open;)
      if (word_.compare_exchange_weak(seen, seen | asleep, seq_cst)) return true;
    return false;
  }

  // Acquire: pairs with decide(), so that a cancelled waiter sees the reason.
  bool is_open() const noexcept { return word_.load(acquire) & open; }
  /// Whether it waits, and nobody owes it a wake-up.
  bool is_asleep() const noexcept { return word_.load(seq_cst) & asleep; }
  bool won_by(const void* link) const noexcept { return word_.load(acquire) == reinterpret_cast<std::uintptr_t>(link); }
  bool won_by_nobody() const noexcept { return won_by(nullptr); }

 private:
  static constexpr std::uintptr_t nobody = 0, open = 1, asleep = 2, cancellable = 4;

  verdict decide(std::uintptr_t needed, std::uintptr_t outcome) noexcept {
    for (std::uintptr_t seen = word_.load(seq_cst); (seen & needed) == needed;)
      if (word_.compare_exchange_weak(seen, outcome, seq_cst))
        return seen & asleep ? verdict::won_asleep : verdict::won_awake;
    return verdict::lost;
  }

  atomic<std::uintptr_t> word_{nobody};
};

}  // namespace weft::detail
