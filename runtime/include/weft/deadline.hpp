// A time limit for every interruptible wait in a scope.
//
//   weft::deadline limit(50ms);
//   auto reply = replies.recv();  // std::errc::timed_out after 50 ms
#pragma once

#include <memory>
#include <weft/clock.hpp>
#include <weft/detail/atomic.hpp>
#include <weft/detail/spin_lock.hpp>

namespace weft {
namespace detail {

struct fiber;
class shared_deadline;

/// One link in a fiber's chain of deadlines and shields, innermost first.
class interrupt_scope {
 public:
  interrupt_scope(clock::time_point when, bool is_shield, other_clock_time asked = {}) noexcept;
  interrupt_scope(const interrupt_scope&) = delete;
  interrupt_scope& operator=(const interrupt_scope&) = delete;
  ~interrupt_scope();

  // Sequentially consistent: see reset().
  clock::time_point when() const noexcept { return when_.load(seq_cst); }
  bool is_shield() const noexcept { return is_shield_; }
  interrupt_scope* outer() const noexcept { return outer_; }

  /// Puts when() off, if that has passed but was an estimate of a time that has not come.
  void ask_other_clock() const noexcept;
  bool has_passed() const noexcept;
  void reset(clock::time_point when, other_clock_time asked = {}) noexcept;
  /// What a child that starts in this scope inherits. Only the owner calls it.
  std::shared_ptr<shared_deadline> share();

  /// A generator's scopes bind a fiber only while that fiber is inside the generator. The first takes those that are
  /// inside `kept` off the fiber, and returns the innermost; the second puts them on.
  static interrupt_scope* detach_down_to(const interrupt_scope* kept, fiber& owner) noexcept;
  static void attach(interrupt_scope* innermost, fiber& owner) noexcept;

 private:
  void hand_to(fiber* owner) noexcept;
  void share_under(const std::shared_ptr<shared_deadline>& outer);

  mutable atomic<clock::time_point> when_;
  other_clock_time asked_;
  fiber* owner_;  // null while it is detached
  interrupt_scope* outer_;
  std::shared_ptr<shared_deadline> shared_;  // made for the first child
  mutable spin_lock lock_;                   // orders changes to when_, asked_, owner_ and shared_
  bool is_shield_;
};

}  // namespace detail

/// Bounds every interruptible wait of this fiber, and of the tasks that it spawns, until it is destroyed. When
/// deadlines nest, the earlier holds. Children follow a reset, and one that outlives the deadline keeps its last time.
/// A task_group that outlives it starts its later children without it.
class deadline {
 public:
  /// Takes a duration from now, or a time point. It expires no sooner than a sleep until that time would end.
  template <detail::time_limit Limit>
  [[nodiscard]] explicit deadline(Limit limit) noexcept
      : scope_(detail::to_time_point(limit), false, detail::other_clock_time(limit)) {}

  /// Whether this deadline's own time has come.
  bool expired() const noexcept { return scope_.has_passed(); }

  /// Moves the deadline, also after it has expired. Any fiber or thread may call it, which suits idle timeouts.
  template <detail::time_limit Limit>
  void reset(Limit limit) noexcept {
    scope_.reset(detail::to_time_point(limit), detail::other_clock_time(limit));
  }

 private:
  detail::interrupt_scope scope_;
};

}  // namespace weft
