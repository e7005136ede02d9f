// Socket calls that one worker's fibers have asked for, and that are then made in one system call.
//
// A fiber joins the batch, and parks, only if others are queued to run meanwhile. The worker makes the calls when
// nothing is left to run, or else at a tick, and the callers then go on ahead of the queue, as the rest of their
// turn. Until then the kernel knows nothing of them, so the watcher can make those of a worker that is stuck.
#pragma once

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>
#include <weft/clock.hpp>
#include <weft/detail/atomic.hpp>
#include <weft/detail/spin_lock.hpp>
#include <weft/detail/wait_list.hpp>

#include "runtime/src/base/tuning.hpp"
#include "runtime/src/poll/call_ring.hpp"

namespace weft::detail {

class dispatcher;

class call_batch {
 public:
  // For the owner.

  call_ring& ring() noexcept { return ring_; }
  /// For a fiber that runs on the owner. It may return on another worker.
  long make(fiber& self, descriptor_key key, const stream_call& call) noexcept;
  /// Makes the calls, and queues their fibers on `own`. Returns whether there were any.
  bool submit(dispatcher& own) noexcept { return !empty() && submit_some(own); }
  /// For a tick: the same, if the batch is full or has been open for half a tick period.
  void submit_if_ripe(dispatcher& own, clock::time_point now) noexcept {
    if (size_.load(relaxed) == entries_.size() || 2 * (now - opened_at_) >= tuning::tick_period) submit(own);
  }

  // For any thread.

  /// Once the ring is open. Until then every call is made alone.
  void enable() noexcept { is_enabled_.store(true, relaxed); }
  void make_for_stuck_owner(wakeups& woken) noexcept;

 private:
  // Beside copying so many bytes a system call is nothing, and the other fibers of the batch would wait for it.
  static constexpr std::size_t largest_call = 64 << 10;

  struct entry {
    fiber& caller;
    descriptor_key key;
    const stream_call& call;
    long outcome = -EBADF;
  };

  // Acquire: pairs with make_for_stuck_owner(), so the owner's next call comes after those that were made for it.
  bool empty() const noexcept { return size_.load(acquire) == 0 && is_watcher_calling_.load(acquire) == 0; }
  bool is_worth_joining(fiber& self, const stream_call& call) const noexcept;
  bool submit_some(dispatcher& own) noexcept;
  void make_together(std::span<entry* const> entries) noexcept;

  call_ring ring_;
  atomic<bool> is_enabled_{false};
  // Of the fiber that was continued last: how many batches it has been in, and the queue's progress then. The count
  // also binds the fibers that it hands its time slice to.
  std::uint32_t batches_in_a_row_ = 0;
  std::uint32_t progress_when_continued_ = 0;
  clock::time_point opened_at_;  // or a little before
  spin_lock lock_;
  atomic<std::size_t> size_{0};
  atomic<std::uint32_t> is_watcher_calling_{0};  // a futex
  std::array<entry*, call_ring::capacity> entries_{};
  std::array<call_ring::request, call_ring::capacity> requests_{};  // too large for a fiber's stack
};

}  // namespace weft::detail
