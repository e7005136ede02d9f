// Brings the answer of a callback or of another thread to a fiber.
//
//   weft::promise<int> answer;
//   weft::future<int> later = answer.get_future();
//   library.ask([answer](int value) { answer.set_value(value); });
//   weft::result<int> value = later.get();
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <system_error>
#include <type_traits>
#include <utility>
#include <weft/detail/misuse.hpp>
#include <weft/event.hpp>
#include <weft/result.hpp>
#include <weft/select.hpp>

namespace weft {
namespace detail {

class promise_core {
 public:
  /// These throw std::future_error the second time.
  void claim_future();
  void claim_outcome();
  void give_up_outcome() noexcept { has_outcome_.store(false, release); }

  void fail(std::error_code error);
  void add_promise() noexcept { promises_.fetch_add(1, relaxed); }
  void drop_promise() noexcept;

  event done;
  result<void> status;

 private:
  atomic<std::size_t> promises_{1};
  atomic<bool> has_future_{false}, has_outcome_{false};
};

template <class T>
struct promise_state : promise_core {
  std::optional<T> value;
};
template <>
struct promise_state<void> : promise_core {};

}  // namespace detail

/// The receiving end of a promise. Destroying it doesn't wait, and the promise may still be set.
template <class T = void>
class future {
 public:
  future() noexcept = default;
  /// For weft's own use.
  explicit future(std::shared_ptr<detail::promise_state<T>> state) noexcept : state_(std::move(state)) {}
  /// Leaves the other invalid.
  future(future&&) noexcept = default;
  /// The same.
  future& operator=(future&&) noexcept = default;

  /// Waits for the value or the error, and gives it, once. After an interrupt it can be called again.
  [[nodiscard]] result<T> get() {
    if (const result<void> waited = completion().wait(); !waited) return detail::failed_with<T>(waited);
    const auto spent = std::move(state_);
    if constexpr (std::is_void_v<T>) {
      return spent->status;
    } else {
      return spent->value ? result<T>(*std::move(spent->value)) : detail::failed_with<T>(spent->status);
    }
  }
  /// Whether the value or the error is there.
  bool done() const noexcept { return completion().is_set(); }
  /// False for one that is default-made or moved from, or has given its value or error.
  bool valid() const noexcept { return state_ != nullptr; }

 private:
  friend struct detail::access;

  event& completion() const noexcept {
    if (!state_) detail::misuse("use of a future that is default-made or moved from, or has given its result");
    return state_->done;
  }

  std::shared_ptr<detail::promise_state<T>> state_;
};

/// Is set once, on any fiber or thread, which never waits for that. Copies are the same promise, so it fits into a
/// std::function. If the last is destroyed unset, the future fails with std::future_errc::broken_promise.
template <class T = void>
class promise {
 public:
  promise() : state_(std::make_shared<detail::promise_state<T>>()) {}
  /// The same promise.
  promise(const promise& other) noexcept : state_(other.state_) {
    if (state_) state_->add_promise();
  }
  /// Leaves the other unusable.
  promise(promise&&) noexcept = default;
  /// Lets go of the one that it was.
  promise& operator=(promise other) noexcept {
    state_.swap(other.state_);
    return *this;
  }
  ~promise() {
    if (state_) state_->drop_promise();
  }

  /// Throws std::future_error the second time.
  [[nodiscard]] future<T> get_future() const {
    state().claim_future();
    return future<T>(state_);
  }

  /// Throws std::future_error if it has been set already.
  template <class Value = T>
    requires std::constructible_from<T, Value>
  void set_value(Value&& value) const {
    detail::promise_state<T>& shared = state();
    shared.claim_outcome();
    try {
      shared.value.emplace(std::forward<Value>(value));
    } catch (...) {
      shared.give_up_outcome();
      throw;
    }
    shared.done.set();
  }
  /// The same for a promise of nothing.
  void set_value() const
    requires std::is_void_v<T>
  {
    state().claim_outcome();
    state().done.set();
  }
  /// The same for a failure. Throws std::invalid_argument if the code is zero.
  void set_error(result<void> error) const { state().fail(error.error()); }

 private:
  detail::promise_state<T>& state() const noexcept {
    if (!state_) detail::misuse("use of a promise that is moved from");
    return *state_;
  }

  std::shared_ptr<detail::promise_state<T>> state_;
};

/// A case of select, whose handler takes no argument. It is ready when get() would return at once.
template <class T, class Handler = detail::no_handler>
[[nodiscard]] auto on_done(const future<T>& awaited, Handler handler = {}) {
  return on_event(detail::access::completion(awaited), std::move(handler));
}

}  // namespace weft
