#pragma once

#include <memory>
#include <vector>
#include <weft/clock.hpp>
#include <weft/detail/linked_list.hpp>
#include <weft/detail/wait_list.hpp>

namespace weft::detail {

/// The part of a `deadline` that children see, which may outlive it. These form a tree, as the deadlines nest. Users
/// decide how deep that is, so nothing here recurses, and a wait reads one word.
///
/// A node whose `deadline` is gone is *frozen*. It never stays as a mere link above one other node, or a relay of tasks
/// that each set a deadline and start the next would grow a chain for ever.
class shared_deadline : public std::enable_shared_from_this<shared_deadline> {
 public:
  /// While it lives, a fiber is woken to recheck, or a dormant_job woken, when `leader`, which may be null, moves
  /// closer.
  class follower {
   public:
    follower(shared_deadline* leader, runnable& child) noexcept;
    follower(const follower&) = delete;
    follower& operator=(const follower&) = delete;
    ~follower();

    list_hook<follower> hook;

   private:
    friend class shared_deadline;
    shared_deadline* leader_;
    runnable& child_;
  };

  struct due_time {
    clock::time_point when = never;
    other_clock_time asked{};  // if it is set, `when` is an estimate of it
  };

  /// Throws std::bad_alloc.
  explicit shared_deadline(const std::shared_ptr<shared_deadline>& outer);
  ~shared_deadline();

  /// A deadline inside a generator has other outer ones at each resume, and so needs a new node for new children. That
  /// node passes resets on to the earlier ones, for as long as they have children.
  bool was_made_under(const std::shared_ptr<shared_deadline>& outer) const noexcept {
    return !made_under_.owner_before(outer) && !outer.owner_before(made_under_);
  }
  void make_room_to_succeed(const shared_deadline& previous);
  void succeed(std::shared_ptr<shared_deadline> previous) noexcept;

  /// The earliest of this deadline and those around it. Sequentially consistent: see update().
  clock::time_point earliest() const noexcept { return earliest_.load(seq_cst); }
  /// Puts earliest() off, if that has passed but was an estimate of a time that has not come.
  void ask_other_clocks() noexcept;
  void reset(due_time time, wakeups& woken) noexcept;
  /// The `deadline` is gone, and its time won't change again.
  void freeze() noexcept;
  bool is_frozen() const noexcept { return is_frozen_.load(relaxed); }
  /// The innermost deadline around this one that is not frozen, or null.
  std::shared_ptr<shared_deadline> live_outer() const noexcept;

  list_hook<shared_deadline> hook;  // among the inner ones of its outer one

 private:
  void reset_alone(due_time time, wakeups& woken) noexcept;
  void freeze_alone() noexcept;

  // These need the tree's lock.
  bool update(wakeups& woken) noexcept;
  void update_subtree(wakeups& woken) noexcept;
  void cap_at(due_time time) noexcept;
  /// Returns the reference that it has given up, to be dropped after the unlock.
  [[nodiscard]] std::shared_ptr<shared_deadline> step_out_if_mere_link() noexcept;

  const std::shared_ptr<spin_lock> tree_lock_;  // guards the next seven. It is taken before any `followers_lock_`
  std::shared_ptr<shared_deadline> outer_;
  linked_list<shared_deadline> inner_;
  due_time own_;
  clock::time_point cap_ = never;  // the earliest of the frozen outer ones that have stepped out
  due_time estimated_cap_;         // the same for those on other clocks
  atomic<bool> is_frozen_{false};
  atomic<bool> has_estimate_{false};  // it or an outer one. These two may be read without the lock

  atomic<clock::time_point> earliest_{never};
  spin_lock followers_lock_;
  linked_list<follower> followers_;
  std::vector<std::shared_ptr<shared_deadline>> earlier_;  // guarded by the lock of the `deadline`
  std::weak_ptr<shared_deadline> made_under_;
};

}  // namespace weft::detail
