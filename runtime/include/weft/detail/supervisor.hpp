#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <system_error>
#include <weft/detail/dormant_job.hpp>
#include <weft/detail/inheritance.hpp>
#include <weft/detail/job.hpp>
#include <weft/detail/wait_list.hpp>
#include <weft/result.hpp>

namespace weft::detail {

class shared_deadline;

/// What a handle knows of its fibers: how many are left, how to cancel them, and who waits for them.
class supervisor {
 public:
  /// The children run on `target`, under the deadline that is in force for the caller.
  supervisor(scheduler& target, std::size_t children);
  supervisor(const supervisor&) = delete;
  supervisor& operator=(const supervisor&) = delete;
  ~supervisor();

  /// Where a child is counted. A busy group counts them by the worker that spawned them.
  using stripe_index = std::uint16_t;
  static constexpr stripe_index no_stripe = UINT16_MAX;

  stripe_index add_child() noexcept;
  /// For a child that could not be started.
  void forget_child(stripe_index counted_in) noexcept;

  /// While it is listed, a cancel wakes it. The caller then looks at cancel_reason().
  void list_dormant(dormant_job& child) noexcept;
  void unlist_dormant(dormant_job& child) noexcept;
  std::errc cancel_reason() const noexcept { return cancelled_.load(acquire); }
  /// Null if the children have none.
  shared_deadline* deadline() const noexcept { return deadline_.get(); }

  /// On a child: takes `values`, and calls `body(argument)` under the deadline and within reach of cancel(). Returns
  /// what it threw.
  std::exception_ptr run_child(inheritance& values, void (*body)(void*), void* argument) noexcept;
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
  /// done(), for a caller that holds the lock.
  bool none_left() const noexcept { return pending_ == 0; }

 private:
  struct running_child {
    list_hook<running_child> hook;
    fiber* self;
  };

  struct stripe;
  struct striped_children;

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
  wait_list joiners_;
};

void log_uncollected(const char* thrower, const std::exception_ptr& error) noexcept;

}  // namespace weft::detail
