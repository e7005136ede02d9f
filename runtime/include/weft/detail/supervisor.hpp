#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <system_error>
#include <weft/detail/dormant_job.hpp>
#include <weft/detail/inheritance.hpp>
#include <weft/detail/job.hpp>
#include <weft/detail/uncollected.hpp>
#include <weft/detail/wait_list.hpp>
#include <weft/result.hpp>

namespace weft::detail {

class pending_stops;
class shared_deadline;

/// What a handle knows of its fibers: how many are left, how to cancel them, and who waits for them.
class supervisor {
 public:
  /// The children run on `target`, under the deadline that is in force for the caller.
  supervisor(scheduler& target, std::size_t children);
  supervisor(scheduler& target, std::size_t children, std::shared_ptr<shared_deadline> deadline) noexcept;
  supervisor(const supervisor&) = delete;
  supervisor& operator=(const supervisor&) = delete;
  ~supervisor();

  /// Where a child is counted. A busy group counts them by the worker that spawned them.
  using stripe_index = std::uint16_t;
  static constexpr stripe_index no_stripe = UINT16_MAX;

  stripe_index add_child() noexcept;
  /// For a child that could not be started.
  void forget_child(stripe_index counted_in) noexcept;

  /// For a group: the supervisor whose deadline binds a child that the caller starts now, and with which that child is
  /// listed while it is dormant. It is this one until the scope of its deadline ends. Then it is a *successor*, which
  /// has the next deadline further out and is cancelled with this one. `maker` is the id of the fiber that made the
  /// group. Throws std::bad_alloc.
  supervisor& for_new_child(std::uint64_t maker) { return deadline_ ? first_in_scope(maker) : *this; }

  /// While it is listed, a cancel wakes it. The caller then looks at cancel_reason().
  void list_dormant(dormant_job& child) noexcept;
  void unlist_dormant(dormant_job& child) noexcept;
  std::errc cancel_reason() const noexcept { return cancelled_.load(acquire); }
  /// Null if the children have none.
  shared_deadline* deadline() const noexcept;

  /// On a child: takes `values`, and calls `body(argument)` under the deadline of `terms` and within reach of cancel().
  /// Returns what it threw.
  std::exception_ptr run_child(const supervisor& terms, inheritance& values, void (*body)(void*),
                               void* argument) noexcept;
  /// The child's last touch of the supervisor. Returns true if the handle is gone, and the child must clean up.
  bool child_ended() noexcept;
  /// The same for a child of a group, which is never detached.
  void member_ended(stripe_index counted_in) noexcept;

  void cancel(std::errc reason = std::errc::operation_canceled) noexcept;
  /// Waits for the children to end. An interrupt ends only this wait.
  result<void> join();
  /// Waits for the children to end, and passes an interrupt on to them.
  void wait();
  /// For a handle's destructor. Returns false if the children will never run again, and the record has to stay.
  bool cancel_and_wait() noexcept;
  /// Returns true if the children have ended already, so that cleaning up falls to the caller.
  bool detach() noexcept;
  bool done() noexcept;

  // For select, which waits in `joiners()` beside other lists.
  void refuse_own_child() const noexcept;
  spin_lock& lock() noexcept { return lock_; }
  wait_list& joiners() noexcept { return joiners_; }
  /// done(), for a caller that holds the lock. If it is true, the caller has joined the children.
  bool none_left() const noexcept;

 private:
  struct running_child {
    list_hook<running_child> hook;
    fiber* self;
  };

  struct stripe;
  struct striped_children;

  supervisor& first_in_scope(std::uint64_t maker);
  supervisor& successor();
  supervisor* cancel_own(std::errc reason, wakeups& woken, pending_stops& stops) noexcept;
  void add_stripes() noexcept;
  void count_one_less() noexcept;
  result<void> wait_for_children(bool can_interrupt);
  bool abandoned() noexcept;

  scheduler& scheduler_;  // alive while pending_ is not zero
  std::shared_ptr<shared_deadline> deadline_;
  spin_lock lock_;
  bool detached_ = false;
  std::uint8_t children_added_ = 0;  // it wraps round
  atomic<std::errc> cancelled_{};    // written under the lock, before the lists are walked
  std::size_t pending_;              // children that are counted in no stripe, and stripes that count any
  linked_list<running_child> running_;
  linked_list<dormant_job, &dormant_job::hook_in_group> dormant_;
  atomic<striped_children*> stripes_{nullptr};  // owned
  atomic<supervisor*> successor_{nullptr};      // owned
  atomic<std::uint64_t> latest_interrupt_{0};   // of the children that have ended
  wait_list joiners_;
};

}  // namespace weft::detail
