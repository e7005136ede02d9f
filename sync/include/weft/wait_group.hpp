// Waits for a number of things to be done.
//
//   weft::wait_group workers;
//   for (auto& item : items) workers.go([&item] { process(item); });
//   workers.wait();
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <weft/detail/job.hpp>
#include <weft/detail/wait_list.hpp>
#include <weft/errno.hpp>

namespace weft {

/// A counter that can be waited on until it is zero. It may be reused, and destroyed as soon as wait() has returned.
class wait_group {
 public:
  constexpr wait_group() noexcept = default;
  /// Starts at `count`.
  explicit wait_group(std::ptrdiff_t count) noexcept { add(count); }
  wait_group(const wait_group&) = delete;
  wait_group& operator=(const wait_group&) = delete;
  ~wait_group() { waiters_.retire(lock_); }

  /// Taking the counter below zero aborts.
  void add(std::ptrdiff_t count = 1) noexcept;
  /// add(-1).
  void done() noexcept { add(-1); }
  /// Not interruptible.
  void wait() noexcept;

  /// add(1), and weft::go of a fiber that calls done() once it has ended and its captures are destroyed.
  template <class F, class... Args>
    requires detail::fiber_body<F, Args...>
  [[gnu::always_inline]] void go(const fiber_options& how, F&& f, Args&&... args) {
    detail::start_job<member<detail::bound_body<F, Args...>>>(
        detail::current_scheduler(), how, *this, detail::bind_body(std::forward<F>(f), std::forward<Args>(args)...));
  }
  /// @overload
  template <class F, class... Args>
    requires detail::fiber_body<F, Args...>
  [[gnu::always_inline]] void go(F&& f, Args&&... args) {
    go(fiber_options{}, std::forward<F>(f), std::forward<Args>(args)...);
  }

 private:
  /// It is counted for as long as it exists, so a spawn that throws leaves the counter as it was.
  template <class Body>
  class member final : public detail::job {
   public:
    member(wait_group& group, Body&& body) : group_(group), body_(std::move(body)) { group_.add(); }
    ~member() override { group_.done(); }

    void run() override {
      const detail::reset_on_exit<Body> cleanup{body_};
      detail::call_and_drop("a fiber", *body_);  // NOLINT(bugprone-unchecked-optional-access): a job runs once.
    }

    void finish() noexcept override {
      group_.note_interrupts_of_caller();
      detail::end_own_life();
      delete this;
    }

   private:
    wait_group& group_;
    std::optional<Body> body_;
  };

  void note_interrupts_of_caller() noexcept;

  detail::atomic<std::ptrdiff_t> count_{0};
  detail::atomic<std::uint64_t> latest_interrupt_{0};  // of those who are done
  detail::spin_lock lock_;
  detail::wait_list waiters_;
};

}  // namespace weft
