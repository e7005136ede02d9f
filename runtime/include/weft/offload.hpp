// A blocking call that its caller can walk away from.
//
//   weft::deadline limit(200ms);
//   weft::result<std::string> hash = weft::offload([password] { return slow_password_hash(password); });
#pragma once

#include <concepts>
#include <forward_list>
#include <functional>
#include <memory>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <weft/blocking.hpp>
#include <weft/deadline.hpp>
#include <weft/detail/spin_lock.hpp>
#include <weft/result.hpp>
#include <weft/runtime.hpp>
#include <weft/this_fiber.hpp>

namespace weft {
namespace detail {

/// Whoever called offload. The pool asks it directly, because a cancelled fiber may wait long for the turn in which it
/// would pass that on.
class offload_caller {
 public:
  /// Throws std::bad_alloc.
  offload_caller();

  /// For the caller, if it returns before its call has ended.
  void leave() noexcept;
  /// For the task that owns the call: as run_blocking(), but the pool looks for an interrupt just before it starts.
  result<void> run(blocking_job& work) noexcept;
  /// For the same task.
  std::stop_token stop_token();
  /// Why the call must not start, or zero. `task` is the one that owns it.
  std::errc cancel_reason(const fiber& task) noexcept;

 private:
  result<void> run_despite_cancel(blocking_job& work) noexcept;

  spin_lock lock_;
  const fiber* waiting_;  // null once it has left
  // The end of a runtime cancels every task. So the task of a shielded caller ignores cancels, and has these instead.
  const bool is_shielded_;
  std::stop_source stop_{std::nostopstate};
  std::forward_list<std::stop_source> unrequested_stop_;  // a copy, so that leaving needs no memory
  deadline* queue_limit_ = nullptr;
};

template <class F>
auto bind_stop_token(F& f, offload_caller& caller) {
  if constexpr (std::invocable<F, std::stop_token>) {
    return [&f, token = caller.stop_token()]() mutable { return std::invoke(std::move(f), std::move(token)); };
  } else {
    return [&f] { return std::invoke(std::move(f)); };
  }
}

/// The body of the task that owns `f`, and stays behind with it if the caller leaves.
template <class F>
auto call_offloaded(const std::shared_ptr<offload_caller>& caller, F f) {
  auto bound = bind_stop_token(f, *caller);
  blocking_call<decltype(bound)&> call(bound);
  return caller->run(call).transform([&] { return call.take(); });
}

}  // namespace detail

/// Calls `f()` or `f(std::stop_token)` on the blocking pool, and gives its value as a result or rethrows its exception.
/// An interrupt ends the wait at once. If `f` is still queued, it never starts. If it is running, its token is stopped
/// and it runs on, so `f` is decay-copied and must own what it uses. The runtime's destructor waits for it.
template <class F>
  requires std::invocable<std::decay_t<F>> || std::invocable<std::decay_t<F>, std::stop_token>
[[nodiscard]] auto offload(F&& f) {
  using value = decltype(detail::call_offloaded({}, std::declval<std::decay_t<F>>()))::value_type;
  if (const result<void> may_start = this_fiber::checkpoint(); !may_start) return detail::failed_with<value>(may_start);
  const auto caller = std::make_shared<detail::offload_caller>();
  // Child first, so that the call doesn't wait for a turn before it waits for a thread.
  auto owner = spawn({.child_first = true}, detail::call_offloaded<std::decay_t<F>>, caller, std::forward<F>(f));
  const result<void> joined = owner.join();
  if (joined || owner.done()) return owner.get();
  owner.cancel();
  caller->leave();
  owner.detach();
  return detail::failed_with<value>(joined);
}

}  // namespace weft
