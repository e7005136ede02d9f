#include <coroutine>

#include "tests/support/harness.hpp"
#include "tests/support/simulated.hpp"

namespace {

/// Another library's coroutine: it starts when it is awaited, and resumes its awaiter by symmetric transfer.
struct lazy {
  struct promise_type {
    struct to_awaiter : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> ended) const noexcept {
        return ended.promise().awaiter;
      }
    };

    lazy get_return_object() { return lazy(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    to_awaiter final_suspend() noexcept { return {}; }
    void return_value(int given) { value = given; }
    void unhandled_exception() { error = std::current_exception(); }

    std::coroutine_handle<> awaiter = std::noop_coroutine();
    int value = 0;
    std::exception_ptr error;
  };

  explicit lazy(std::coroutine_handle<promise_type> made) : own(made) {}
  lazy(const lazy&) = delete;
  ~lazy() { own.destroy(); }

  bool await_ready() const { return false; }
  auto await_suspend(std::coroutine_handle<> awaiter) const { return own.promise().awaiter = awaiter, own; }
  int await_resume() const {
    if (own.promise().error) std::rethrow_exception(own.promise().error);
    return own.promise().value;
  }

  std::coroutine_handle<promise_type> own;
};

lazy add_both(weft::future<int>& later) {
  const int first = co_await weft::spawn([] { return this_fiber::sleep_for(1ms), 40; });
  EXPECT_NE(this_fiber::id(), 0U);
  co_return first + (co_await later).value();
}

lazy await_thrower() {
  auto thrower = weft::spawn([] { throw std::range_error("thrown"); });
  co_await thrower;
  co_return 0;
}

lazy await_failure(weft::future<int>& later, std::error_code& seen) {
  seen = (co_await later).error();
  co_return 0;
}

TEST(await, brings_values_and_exceptions_through_a_coroutine) {
  auto scene = [] {
    const weft::promise<int> answer;
    auto later = answer.get_future();
    answer.set_value(2);
    EXPECT_EQ(weft::await(add_both(later)), 42);
    EXPECT_THROW(weft::await(await_thrower()), std::range_error);
  };
  in_simulations(scene);
  scene();
}

TEST(await, takes_every_form_of_awaiter) {
  struct changes_its_mind : std::suspend_always {
    bool await_suspend(std::coroutine_handle<> /*waiter*/) const { return false; }
    int await_resume() const { return 1; }
  };
  struct on_a_thread : std::suspend_always {
    void await_suspend(std::coroutine_handle<> waiter) { thread = std::jthread(waiter); }
    std::jthread thread;
  };
  struct destroys : std::suspend_always {
    void await_suspend(std::coroutine_handle<> waiter) const { waiter.destroy(); }
  };
  struct with_operator {
    changes_its_mind operator co_await() && { return {}; }
  };
  weft::runtime().run([] {
    weft::await(std::suspend_never());
    weft::await(on_a_thread());
    EXPECT_EQ(weft::await(with_operator()), 1);
    EXPECT_THROW(weft::await(destroys()), std::system_error);
  });
}

TEST(await, resumes_no_coroutine_that_was_destroyed_and_every_other_when_the_runtime_ends) {
  const std::array<weft::promise<int>, 2> answers;
  auto first = answers[0].get_future(), second = answers[1].get_future();
  std::error_code seen_by_destroyed, seen_by_kept;
  const lazy kept = await_failure(second, seen_by_kept);
  weft::runtime().run([&] {
    await_failure(first, seen_by_destroyed).own.resume();
    answers[0].set_error(weft::errc::closed);
    kept.own.resume();
  });
  EXPECT_FALSE(seen_by_destroyed);
  EXPECT_EQ(seen_by_kept, canceled);
}

TEST(await, destroys_a_coroutine_without_waiting_for_a_runtime_that_may_never_run_again) {
  weft::runtime stuck({.workers = 1, .spare_workers = 0});
  for (const bool lets_helper_start : {false, true}) {
    const weft::promise<int> answer;
    auto later = std::make_unique<weft::future<int>>(answer.get_future());
    std::error_code seen;
    std::atomic<const lazy*> suspended = nullptr;
    std::atomic<bool> is_destroyed = false;
    auto holder = stuck.spawn([&] {
      const auto* made = new lazy(await_failure(*later, seen));
      made->own.resume();
      if (lets_helper_start) this_fiber::sleep_for(1ms);
      suspended = made;
      spin_until([&] { return is_destroyed.load(); });
    });
    spin_until([&] { return suspended != nullptr; });
    delete suspended;
    later.reset();
    answer.set_error(weft::errc::closed);
    is_destroyed = true;
    spin_until([&] { return stuck.stats().live_fibers == 0; });
    EXPECT_FALSE(seen);
  }
}

}  // namespace
