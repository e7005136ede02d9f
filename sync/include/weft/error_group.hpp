// Fibers that can fail with a result, and can't outlive their scope.
//
//   weft::error_group uploads(8);
//   for (const auto& part : parts) uploads.go([&] { return upload(part); });
//   return uploads.wait();  // the first failure, which cancelled the others
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <system_error>
#include <utility>
#include <weft/result.hpp>
#include <weft/semaphore.hpp>
#include <weft/task_group.hpp>

namespace weft {
namespace detail {

template <class F, class... Args>
concept fallible_body = fiber_body<F, Args...> && std::convertible_to<body_result<F, Args...>, result<void>>;

}  // namespace detail

/// A task_group whose children return a `result<void>`. The first failure cancels the others, and any that are started
/// later. Destroying it cancels the children and waits for them, and logs a failure that wait() has not returned. Any
/// fiber or thread may call any member.
class error_group {
 public:
  error_group() = default;
  /// At most `limit` children run at once. Throws std::invalid_argument unless that is 1 or more.
  explicit error_group(std::ptrdiff_t limit);

  /// Starts a child. At the limit it first waits for one to end, so a child must not call it then. If that wait is
  /// interrupted, `f` is not called, and the interrupt counts as its failure.
  template <class F, class... Args>
    requires detail::fallible_body<F, Args...>
  [[gnu::always_inline]] void go(const fiber_options& how, F&& f, Args&&... args) {
    result<semaphore::permit> place = admit();
    if (!place) return;
    children_.go(how, [this, held = *std::move(place),
                       body = detail::bind_body(std::forward<F>(f), std::forward<Args>(args)...)]() mutable {
      try {
        report(body());
      } catch (const std::system_error& error) {
        if (!is_aftermath(error.code())) throw;
      }
    });
  }
  /// @overload
  template <class F, class... Args>
    requires detail::fallible_body<F, Args...>
  [[gnu::always_inline]] void go(F&& f, Args&&... args) {
    go(fiber_options{}, std::forward<F>(f), std::forward<Args>(args)...);
  }

  /// Returns only when no child is left, and gives the first failure. An interrupt of the caller counts as one, and is
  /// passed on to the children. If a child threw, it rethrows that instead. Later failures are logged.
  [[nodiscard]] result<void> wait();
  /// Cancels the children, and any that are started later.
  void cancel() noexcept { children_.cancel(); }

 private:
  result<semaphore::permit> admit() noexcept;
  void report(result<void> outcome) noexcept;
  /// Whether a child that throws this only reports the cancel that an earlier failure caused.
  bool is_aftermath(std::error_code thrown) noexcept;
  result<void> first_failure() noexcept;

  /// It logs when it is destroyed, which is after the last child has ended.
  struct kept_failure {
    ~kept_failure();

    result<void> status;
    bool was_collected = false;
  };

  std::optional<semaphore> places_;
  detail::spin_lock lock_;
  kept_failure first_failure_;
  task_group children_;  // last, so that its destructor waits while the rest is still there
};

}  // namespace weft
