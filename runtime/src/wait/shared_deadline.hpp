#pragma once

#include <memory>
#include <vector>
#include <weft/clock.hpp>
#include <weft/detail/linked_list.hpp>
#include <weft/detail/wait_list.hpp>

namespace weft::detail {

/// The part of a `deadline` that children see, which may outlive it. These form a tree, as the deadlines nest.
/// Locks are taken from the root outwards.
class shared_deadline : public std::enable_shared_from_this<shared_deadline> {
 public:
  /// While it lives, a fiber or an inner deadline is told when `leader`, which may be null, moves closer.
  class follower {
   public:
    follower(shared_deadline* leader, fiber* child, shared_deadline* inner) noexcept;
    follower(const follower&) = delete;
    follower& operator=(const follower&) = delete;
    ~follower();

    list_hook<follower> hook;

   private:
    friend class shared_deadline;
    shared_deadline* leader_;
    fiber* child_;
    shared_deadline* inner_;
  };

  explicit shared_deadline(std::shared_ptr<shared_deadline> outer) noexcept;

  /// A deadline inside a generator has other outer ones at each resume, and so needs a new node for new children. That
  /// node passes resets on to the earlier ones, for as long as they have children.
  bool was_made_under(const std::shared_ptr<shared_deadline>& outer) const noexcept {
    return !made_under_.owner_before(outer) && !outer.owner_before(made_under_);
  }
  void make_room_to_succeed(const shared_deadline& previous);
  void succeed(std::shared_ptr<shared_deadline> previous) noexcept;

  /// The earliest of this deadline and those around it.
  clock::time_point earliest() const noexcept;
  void reset(clock::time_point when, wakeups& woken) noexcept;
  /// The `deadline` is gone, and its time won't change again.
  void freeze() noexcept;

 private:
  std::shared_ptr<shared_deadline> skip_frozen(std::shared_ptr<shared_deadline> outer) noexcept;
  void poke_followers(wakeups& woken) noexcept;

  atomic<clock::time_point> when_{never};
  atomic<bool> frozen_{false};
  clock::time_point cap_ = never;  // the earliest of the frozen outer deadlines that were skipped
  spin_lock lock_;
  linked_list<follower> followers_;
  std::vector<std::shared_ptr<shared_deadline>> earlier_;  // guarded by the lock of the `deadline`
  std::weak_ptr<shared_deadline> made_under_;
  std::shared_ptr<shared_deadline> outer_;
  follower following_;  // last, so that it is the first to be destroyed
};

}  // namespace weft::detail
