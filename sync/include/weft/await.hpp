// Between fibers and the C++20 coroutines of any library.
//
//   int value = co_await weft::spawn(compute);     // in a coroutine
//   int value = weft::await(library.fetch(key));   // on a fiber
#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <system_error>
#include <type_traits>
#include <utility>
#include <weft/detail/select_case.hpp>
#include <weft/future.hpp>
#include <weft/runtime.hpp>
#include <weft/select.hpp>
#include <weft/wait_group.hpp>

namespace weft {
namespace detail {

/// Shared by a suspended coroutine and the fiber that will resume it. Destroying the coroutine doesn't wait for that
/// fiber, which the exit of the process may freeze at any moment.
class suspension {
 public:
  /// For the fiber: waits until `source` is ready or the runtime ends. Returns false if the coroutine is gone.
  bool await(select_case& source);
  /// After this the fiber touches neither the coroutine nor the source.
  void abandon() noexcept;

 private:
  spin_lock lock_;  // taken before the source's
  bool is_abandoned_ = false;
  wait_list fiber_;
};

/// Starts a fiber that waits for a task or a future, and then resumes the coroutine.
template <class Source>
class fiber_awaiter {
 public:
  explicit fiber_awaiter(Source& source) noexcept : source_(source) {}
  fiber_awaiter(const fiber_awaiter&) = delete;
  fiber_awaiter& operator=(const fiber_awaiter&) = delete;
  ~fiber_awaiter() {
    if (suspension_) suspension_->abandon();
  }

  bool await_ready() const noexcept { return false; }
  void await_suspend(std::coroutine_handle<> suspended) {
    select_case done;
    weft::on_done(source_).aim(&done);
    suspension_ = std::make_shared<suspension>();
    weft::go([shared = suspension_, suspended, what = done.what, object = done.object] {
      select_case source;
      aim(source, what, object);
      if (shared->await(source)) suspended.resume();
    });
  }
  // If the end of the runtime has interrupted the wait, get() deals with that.
  decltype(auto) await_resume() { return source_.get(); }

 private:
  Source& source_;
  std::shared_ptr<suspension> suspension_;
};

/// What a fiber waits for in await(): the end of a coroutine that does nothing.
struct resumption {
  wait_group ended{1};
  bool was_resumed = false;
};

struct waking_coroutine {
  struct promise_type {
    explicit promise_type(resumption& waiting) noexcept : awaited(waiting) {}
    promise_type(const promise_type&) = delete;
    promise_type& operator=(const promise_type&) = delete;
    ~promise_type() { awaited.ended.done(); }

    waking_coroutine get_return_object() noexcept { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() const noexcept { return {}; }
    std::suspend_never final_suspend() const noexcept { return {}; }
    void return_void() const noexcept { awaited.was_resumed = true; }
    void unhandled_exception() const noexcept { std::terminate(); }

    resumption& awaited;
  };

  std::coroutine_handle<promise_type> handle;
};

inline waking_coroutine wake_when_resumed(resumption& /*waiting*/) { co_return; }

template <class Awaitable>
decltype(auto) awaiter_of(Awaitable&& awaitable) {
  if constexpr (requires { std::forward<Awaitable>(awaitable).operator co_await(); }) {
    return std::forward<Awaitable>(awaitable).operator co_await();
  } else if constexpr (requires { operator co_await(std::forward<Awaitable>(awaitable)); }) {
    return operator co_await(std::forward<Awaitable>(awaitable));
  } else {
    return std::forward<Awaitable>(awaitable);
  }
}

/// Returns the coroutine that has to run next, as the language would for each type that await_suspend may return.
template <class Awaiter>
std::coroutine_handle<> suspend_in(Awaiter& awaiter, std::coroutine_handle<waking_coroutine::promise_type> waker) try {
  using answer = decltype(awaiter.await_suspend(waker));
  if constexpr (std::is_void_v<answer>) {
    return awaiter.await_suspend(waker), nullptr;
  } else if constexpr (std::is_same_v<answer, bool>) {
    return awaiter.await_suspend(waker) ? nullptr : waker;
  } else {
    return awaiter.await_suspend(waker);
  }
} catch (...) {
  waker.destroy();
  throw;
}

}  // namespace detail

/// Gives what `get()` would. The coroutine goes on in a new fiber, as if started by `go` where it was suspended.
template <class R>
auto operator co_await(task<R>& awaited) noexcept {
  return detail::fiber_awaiter(awaited);
}
/// @overload
template <class R>
auto operator co_await(task<R>&& awaited) noexcept {
  return detail::fiber_awaiter(awaited);
}
/// @overload
template <class T>
auto operator co_await(future<T>& awaited) noexcept {
  return detail::fiber_awaiter(awaited);
}
/// @overload
template <class T>
auto operator co_await(future<T>&& awaited) noexcept {
  return detail::fiber_awaiter(awaited);
}

/// Parks the caller until `co_await awaitable` would go on, and returns its value or throws its exception. It is not
/// interruptible, because an awaitable can't be told to stop. Throws std::system_error with
/// std::errc::operation_canceled if the awaitable destroys its waiter instead of resuming it.
template <class Awaitable>
auto await(Awaitable&& awaitable) {
  auto&& awaiter = detail::awaiter_of(std::forward<Awaitable>(awaitable));
  if (!awaiter.await_ready()) {
    detail::resumption waiting;
    if (const auto next = detail::suspend_in(awaiter, detail::wake_when_resumed(waiting).handle)) next.resume();
    waiting.ended.wait();
    if (!waiting.was_resumed) result<void>(std::errc::operation_canceled).value();
  }
  return awaiter.await_resume();
}

}  // namespace weft
