// Fibers that can't outlive their scope.
//
//   weft::task_group downloads;
//   for (const auto& url : urls) downloads.go(fetch, url);
//   downloads.wait();  // rethrows the first exception, which cancelled the others
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <weft/detail/supervisor.hpp>
#include <weft/go_later.hpp>
#include <weft/mutex.hpp>
#include <weft/runtime.hpp>
#include <weft/this_fiber.hpp>

namespace weft {
namespace detail {

/// On the heap, so that it can stay behind with children that are abandoned at exit.
struct group_state {
  explicit group_state(scheduler& on) : target(on), children(on, 0) {}

  void report(const std::exception_ptr& error) noexcept;
  supervisor& terms_of_new_child() { return children.for_new_child(maker); }

  scheduler& target;
  const std::uint64_t maker = this_fiber::id();
  supervisor children;
  mutex handler_lock;
  std::function<void(std::exception_ptr)> handler;
  spin_lock error_lock;
  std::exception_ptr first_error;
};

/// A child counts for as long as this exists, so a spawn that throws leaves the group as it was.
class group_membership {
 public:
  group_membership(group_state& group, const supervisor& terms) noexcept
      : group_(&group), terms_(terms), counted_in_(group.children.add_child()) {}
  group_membership(const group_membership&) = delete;
  group_membership& operator=(const group_membership&) = delete;
  ~group_membership() {
    if (group_) group_->children.forget_child(counted_in_);
  }

  /// Calls the body as a child of the group, and destroys it.
  template <class Body, class... Args>
  void run(std::optional<Body>& body, const Args&... args) {
    auto call = [&] {
      const reset_on_exit<Body> cleanup{body};
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a job runs once.
      call_and_drop("a task", std::move(*body), Args(args)...);
    };
    run([](void* erased) { (*static_cast<decltype(call)*>(erased))(); }, &call);
  }
  /// Deletes `holder`, of which this is a part, and then tells the group.
  void end(job& holder) noexcept;

 private:
  void run(void (*body)(void*), void* argument);

  group_state* group_;
  const supervisor& terms_;
  inheritance values_ = inheritance::of_caller();
  supervisor::stripe_index counted_in_;
};

template <class Body>
class group_job final : public job {
 public:
  group_job(group_state& group, Body&& body) : member_(group, group.terms_of_new_child()), body_(std::move(body)) {
    priority = spawners_priority;
  }

  void run() override { member_.run(body_); }
  void finish() noexcept override { member_.end(*this); }

 private:
  group_membership member_;
  std::optional<Body> body_;
};

template <class Body>
class dormant_group_job final : public dormant_job {
 public:
  dormant_group_job(const wake_terms& terms, group_state& group, supervisor& listed_with, Body&& body)
      : dormant_job(terms, &listed_with), member_(group, listed_with), body_(std::move(body)) {
    priority = spawners_priority;
  }

 private:
  void call(result<void> why) override {
    note_if_interrupted(why);
    member_.run(body_, why);
  }
  void end() noexcept override { member_.end(*this); }

  group_membership member_;
  std::optional<Body> body_;
};

}  // namespace detail

/// Its runtime and its children's deadline are those in force where it is made, but a deadline whose scope has ended
/// binds no new child. A failed result that a child returns is logged. Destroying the group cancels the children and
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

  /// As weft::go_when_readable, for a child. A cancel of the group starts it, and so does the group's deadline.
  template <detail::owned_socket Socket, detail::time_limit Limit, detail::fiber_body<Socket, result<void>> F>
  [[gnu::always_inline]] void go_when_readable(const fiber_options& how, Socket socket, Limit limit, F&& f) {
    const detail::wake_terms terms = detail::terms_for(socket, limit);
    go_dormant(how, terms, detail::bind_socket(std::move(socket), std::forward<F>(f)));
  }
  /// @overload
  template <detail::owned_socket Socket, detail::time_limit Limit, detail::fiber_body<Socket, result<void>> F>
  [[gnu::always_inline]] void go_when_readable(Socket socket, Limit limit, F&& f) {
    go_when_readable({}, std::move(socket), limit, std::forward<F>(f));
  }
  /// @overload
  template <detail::owned_socket Socket, detail::fiber_body<Socket, result<void>> F>
  [[gnu::always_inline]] void go_when_readable(const fiber_options& how, Socket socket, F&& f) {
    go_when_readable(how, std::move(socket), detail::never, std::forward<F>(f));
  }
  /// @overload
  template <detail::owned_socket Socket, detail::fiber_body<Socket, result<void>> F>
  [[gnu::always_inline]] void go_when_readable(Socket socket, F&& f) {
    go_when_readable({}, std::move(socket), detail::never, std::forward<F>(f));
  }

  /// As weft::go_after, for a child. A cancel of the group starts it, and so does the group's deadline.
  template <detail::time_limit Limit, detail::fiber_body<result<void>> F>
  [[gnu::always_inline]] void go_after(const fiber_options& how, Limit delay, F&& f) {
    go_dormant(how, detail::terms_for(delay), std::decay_t<F>(std::forward<F>(f)));
  }
  /// @overload
  template <detail::time_limit Limit, detail::fiber_body<result<void>> F>
  [[gnu::always_inline]] void go_after(Limit delay, F&& f) {
    go_after({}, delay, std::forward<F>(f));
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

  template <class Body>
  [[gnu::always_inline]] void go_dormant(const fiber_options& how, const detail::wake_terms& terms, Body body) {
    detail::start_dormant<detail::dormant_group_job<Body>>(state_->target, how, terms, *state_,
                                                           state_->terms_of_new_child(), std::move(body));
  }
  detail::supervisor& children() const noexcept { return state_->children; }

  detail::group_state* state_;  // owned
};

}  // namespace weft
