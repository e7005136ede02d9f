#include <weft/task_group.hpp>

#include "runtime/src/wait/waiter.hpp"

namespace weft {
namespace detail {
namespace {

// The first failure cancels the siblings, and their `.value()` then throws this.
bool only_reports_an_interrupt(const std::exception_ptr& error) noexcept try {
  std::rethrow_exception(error);
} catch (const std::system_error& failure) {
  return is_interrupt(failure.code());
} catch (...) {
  return false;
}

}  // namespace

void group_state::report(const std::exception_ptr& error) noexcept {
  std::unique_lock guard(error_lock);
  const bool is_first = !first_error;
  if (is_first) first_error = error;
  guard.unlock();
  if (is_first) {
    children.cancel();
  } else if (!only_reports_an_interrupt(error)) {
    log_uncollected("a task", error);
  }
}

void group_membership::run(void (*body)(void*), void* argument) {
  auto call_and_handle = [&] {
    try {
      try {
        body(argument);
      } catch (...) {
        const std::lock_guard guard(group_->handler_lock);
        if (!group_->handler) throw;
        group_->handler(std::current_exception());
      }
    } catch (...) {
      // Here, so that the siblings don't wait for this child's fiber_locals to be destroyed.
      group_->report(std::current_exception());
    }
  };
  group_->children.run_child(
      terms_, values_, [](void* erased) { (*static_cast<decltype(call_and_handle)*>(erased))(); }, &call_and_handle);
}

void group_membership::end(job& holder) noexcept {
  supervisor& children = std::exchange(group_, nullptr)->children;
  const supervisor::stripe_index counted_in = counted_in_;
  delete &holder;
  children.member_ended(counted_in);
}

}  // namespace detail

task_group::task_group() : task_group(current_runtime()) {}

task_group::task_group(runtime& target) : state_(new detail::group_state(detail::scheduler_of(target))) {}

task_group::~task_group() {
  if (!state_->children.cancel_and_wait()) return;
  if (state_->first_error) detail::log_uncollected("a task", state_->first_error);
  delete state_;
}

void task_group::wait() {
  state_->children.wait();
  std::unique_lock guard(state_->error_lock);
  const std::exception_ptr error = std::exchange(state_->first_error, nullptr);
  guard.unlock();
  if (error) std::rethrow_exception(error);
}

void task_group::on_exception(std::function<void(std::exception_ptr)> handler) {
  const std::lock_guard guard(state_->handler_lock);
  state_->handler.swap(handler);
}

}  // namespace weft
