// Fibers that can't outlive their scope.
//
//   weft::task_group downloads;
//   for (const auto& url : urls) downloads.go(fetch, url);
//   downloads.wait();  // rethrows the first exception, which cancelled the others
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <weft/detail/supervisor.hpp>
#include <weft/mutex.hpp>
#include <weft/runtime.hpp>

namespace weft {
namespace detail {

/// On the heap, so that it can stay behind with children that are abandoned at exit.
struct group_state {
  explicit group_state(scheduler& on) : target(on), children(on, 0) {}

  void report(const std::exception_ptr& error) noexcept;

  scheduler& target;
  supervisor children;
  mutex handler_lock;
  std::function<void(std::exception_ptr)> handler;
  spin_lock error_lock;
  std::exception_ptr first_error;
};

/// A child counts for as long as this exists, so a spawn that throws leaves the group as it was.
class group_member : public job {
 public:
  explicit group_member(group_state& group) noexcept : group_(&group) {
    priority = spawners_priority;
    group.children.add_child();
  }
  ~group_member() override;

  void run() final;
  void finish() noexcept final;

 private:
  virtual void call() = 0;

  group_state* group_;
};

template <class Body>
class group_job final : public group_member {
 public:
  group_job(group_state& group, Body&& body) : group_member(group), body_(std::move(body)) {}

 private:
  void call() override {
    const reset_on_exit<Body> cleanup{body_};
    static_cast<void>((*body_)());  // NOLINT(bugprone-unchecked-optional-access): a job runs once.
  }

  std::optional<Body> body_;
};

}  // namespace detail

/// Its runtime and its children's deadline are those in force where it is made. Destroying it cancels the children and
/// waits for them, and logs an exception that nobody collected. Any fiber or thread may call any member.
class task_group {
 public:
  task_group();
  /// Its children run on `target`.
  explicit task_group(runtime& target);
  task_group(const task_group&) = delete;
  task_group& operator=(const task_group&) = delete;
  ~task_group();

  /// Starts a child, without switching unless `child_first` is set. A child that has ended costs no memory.
  template <class F, class... Args>
    requires detail::fiber_body<F, Args...>
  [[gnu::always_inline]] void go(const fiber_options& how, F&& f, Args&&... args) {
    detail::start_job<detail::group_job<detail::bound_body<F, Args...>>>(
        state_->target, how, *state_, detail::bind_body(std::forward<F>(f), std::forward<Args>(args)...));
  }
  /// @overload
  template <class F, class... Args>
    requires detail::fiber_body<F, Args...>
  [[gnu::always_inline]] void go(F&& f, Args&&... args) {
    go(fiber_options{}, std::forward<F>(f), std::forward<Args>(args)...);
  }

  /// Returns only when no child is left: an interrupt of the caller is passed on to them, with its reason. Rethrows the
  /// first exception of a child. Later ones are logged, unless they only report an interrupt.
  void wait();
  /// Waits until no child is left. An interrupt ends only this wait.
  [[nodiscard]] result<void> join() { return state_->children.join(); }
  /// Cancels the children, and any that are started later.
  void cancel() noexcept { state_->children.cancel(); }

  /// From now on a child's exception goes to `handler`, and the other children go on. It runs on the child that failed,
  /// one call at a time, and may wait. What it throws counts as an exception that had no handler.
  void on_exception(std::function<void(std::exception_ptr)> handler);

 private:
  friend struct detail::access;

  detail::supervisor& children() const noexcept { return state_->children; }

  detail::group_state* state_;  // owned
};

}  // namespace weft
