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
  interrupt_scope(clock::time_point when, bool is_shield) noexcept;
  interrupt_scope(const interrupt_scope&) = delete;
  interrupt_scope& operator=(const interrupt_scope&) = delete;
  ~interrupt_scope();

  // Sequentially consistent: see reset().
  clock::time_point when() const noexcept { return when_.load(seq_cst); }
  bool is_shield() const noexcept { return is_shield_; }
  interrupt_scope* outer() const noexcept { return outer_; }

  void reset(clock::time_point when) noexcept;
  /// What a child that starts in this scope inherits. Only the owner calls it.
  std::shared_ptr<shared_deadline> share();

  /// A generator's scopes bind a fiber only while that fiber is inside the generator. The first takes those that are
  /// inside `kept` off the fiber, and returns the innermost; the second puts them on.
  static interrupt_scope* detach_down_to(const interrupt_scope* kept, fiber& owner) noexcept;
  static void attach(interrupt_scope* innermost, fiber& owner) noexcept;

 private:
  void hand_to(fiber* owner) noexcept;
  void share_under(const std::shared_ptr<shared_deadline>& outer);

  atomic<clock::time_point> when_;
  fiber* owner_;  // null while it is detached
  interrupt_scope* outer_;
  std::shared_ptr<shared_deadline> shared_;  // made for the first child
  spin_lock lock_;                           // orders resets with each other, and with changes to owner_ and shared_
  bool is_shield_;
};

}  // namespace detail

/// Bounds every interruptible wait of this fiber, and of the tasks that it spawns, until it is destroyed. When
/// deadlines nest, the earlier holds. Children follow a reset, and one that outlives the deadline keeps its last time.
class deadline {
 public:
  /// Takes a duration from now, or a time point. One on another clock is turned into a duration at once.
  template <detail::time_limit Limit>
  [[nodiscard]] explicit deadline(Limit limit) noexcept : scope_(detail::to_time_point(limit), false) {}

  /// Whether this deadline's own time has come.
  bool expired() const noexcept { return scope_.when() <= clock::now(); }

  /// Moves the deadline, also after it has expired. Any fiber or thread may call it, which suits idle timeouts.
  template <detail::time_limit Limit>
  void reset(Limit limit) noexcept {
    scope_.reset(detail::to_time_point(limit));
  }

 private:
  detail::interrupt_scope scope_;
};

}  // namespace weft
