// A function that hands out values one at a time, from any call depth.
//
//   weft::generator<int> squares([](auto& yield) {
//     for (int n = 1;; ++n) yield(n * n);
//   });
//   int first = *squares.resume();
#pragma once

#include <cstddef>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <weft/errno.hpp>
#include <weft/options.hpp>

namespace weft {
namespace detail {

/// A call on a stack of its own, which can be left and taken up again.
class coroutine {
 public:
  explicit coroutine(std::size_t stack_size);
  coroutine(const coroutine&) = delete;
  coroutine& operator=(const coroutine&) = delete;
  virtual ~coroutine();

  /// Runs it until it suspends or ends, and rethrows what it threw.
  void resume();
  void suspend();

 protected:
  /// For the destructor of the class that has the body.
  void unwind() noexcept;

 private:
  class machinery;

  virtual void run() = 0;

  std::unique_ptr<machinery> machinery_;
};

}  // namespace detail

/// The body has a stack of its own, but runs as part of whichever fiber or thread resumes it. So it may wait on
/// anything, and has that fiber's id, locals, deadline and cancellation. It starts at the first resume().
/// Its own deadlines bind only itself. A pin that it holds across a yield stays on that fiber, and no other may resume
/// it.
///
/// Destroying a generator unwinds its stack by an exception from `yield`, which a `catch (...)` must rethrow.
template <class T>
class generator {
  static_assert(std::is_move_constructible_v<T> && !std::is_reference_v<T>, "a generator yields movable values");

 public:
  class iterator;

  /// What the body is given.
  class yielder : private detail::coroutine {
   public:
    /// Hands the value to resume(), and returns at the next resume().
    void operator()(T&& value) { next_.emplace(std::move(value)), suspend(); }
    /// Hands over a copy.
    void operator()(const T& value) { next_.emplace(value), suspend(); }

   private:
    friend class generator;
    using coroutine::coroutine;

    std::optional<T>& advance() {
      next_.reset();
      resume();
      return next_;
    }

    std::optional<T> next_;
  };

  /// `body` is called with a yielder.
  template <class F>
    requires(!std::is_same_v<std::decay_t<F>, generator>)
  explicit generator(F&& body) : generator(fiber_options{}, std::forward<F>(body)) {}  // NOLINT(*-reference-overload)
  /// Only `stack_size` counts. Zero means that of the caller's runtime.
  template <class F>
  generator(const fiber_options& how, F&& body)
      : state_(std::make_unique<with_body<std::decay_t<F>>>(how.stack_size, std::forward<F>(body))) {}

  /// The next value, or nothing once the body has ended. Rethrows what the body threw.
  std::optional<T> resume() { return state_ ? std::move(state_->advance()) : std::nullopt; }

  /// Resumes it, for `for (auto value : g)`.
  iterator begin() { return iterator(state_.get()); }
  /// See begin().
  std::default_sentinel_t end() const noexcept { return {}; }

 private:
  template <class Body>
  class with_body final : public yielder {
   public:
    template <class F>
    with_body(std::size_t stack_size, F&& body) : yielder(stack_size), body_(std::forward<F>(body)) {}
    ~with_body() override { this->unwind(); }

   private:
    void run() override { std::invoke(body_, static_cast<yielder&>(*this)); }

    Body body_;
  };

  std::unique_ptr<yielder> state_;
};

/// An input iterator, each step of which is a resume().
template <class T>
class generator<T>::iterator {
 public:
  /// What the generator yields.
  using value_type = T;
  /// As std::input_iterator asks.
  using difference_type = std::ptrdiff_t;

  /// Takes the first value.
  explicit iterator(yielder* source) : source_(source) {
    if (source_) source_->advance();
  }

  /// The value, to be moved from.
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the caller has compared it with the end.
  T&& operator*() const noexcept { return *std::move(source_->next_); }
  /// Takes the next.
  iterator& operator++() { return source_->advance(), *this; }
  /// @overload
  void operator++(int) { ++*this; }
  /// Whether the body has ended.
  bool operator==(std::default_sentinel_t) const noexcept { return !source_ || !source_->next_; }

 private:
  yielder* source_;
};

}  // namespace weft
