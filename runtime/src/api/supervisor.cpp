#include <mutex>
#include <weft/detail/misuse.hpp>
#include <weft/detail/supervisor.hpp>

#include "runtime/src/base/process_state.hpp"
#include "runtime/src/scheduler/scheduler.hpp"
#include "runtime/src/scheduler/stop_callbacks.hpp"
#include "runtime/src/wait/shared_deadline.hpp"
#include "runtime/src/wait/waiter.hpp"

namespace weft::detail {

supervisor::supervisor(scheduler& target, std::size_t children)
    : scheduler_(target), deadline_(deadline_for_children()), pending_(children) {}

supervisor::~supervisor() { joiners_.retire(lock_); }

void supervisor::add_child() noexcept {
  const std::lock_guard guard(lock_);
  ++pending_;
}

void supervisor::forget_child() noexcept {
  wakeups woken;
  const std::lock_guard guard(lock_);
  if (--pending_ == 0) joiners_.claim_all(woken);
}

std::exception_ptr supervisor::run_child(void (*body)(void*), void* argument) noexcept {
  fiber& self = current_fiber();
  const shared_deadline::follower following(deadline_.get(), self);
  self.inherited = deadline_.get();
  self.parent.store(this, relaxed);
  running_child entry{{}, &self};
  {
    const std::lock_guard guard(lock_);
    running_.push_back(entry);
    if (cancelled_ != std::errc{}) self.cancelled.store(cancelled_, relaxed);
  }

  std::exception_ptr error;
  try {
    body(argument);
  } catch (...) {
    error = std::current_exception();
  }
  self.destroy_locals();

  self.inherited = nullptr;
  self.parent.store(nullptr, relaxed);
  const std::lock_guard guard(lock_);
  running_.erase(entry);
  return error;
}

bool supervisor::child_ended() noexcept {
  wakeups woken;
  const std::lock_guard guard(lock_);
  if (!detached_) count_end(current_fiber());
  if (--pending_ == 0) joiners_.claim_all(woken);
  return detached_;
}

void supervisor::cancel(std::errc reason) noexcept {
  pending_stops stops;
  wakeups woken;
  {
    const std::lock_guard guard(lock_);
    if (cancelled_ != std::errc{}) return;
    cancelled_ = reason;
    running_.for_each([&](const running_child& child) { child.self->cancel(reason, woken, stops); });
  }
  run_stop_callbacks(stops, woken);
}

void supervisor::refuse_own_child() const noexcept {
  if (current_fiber().parent.load(relaxed) == this)
    misuse("a task waits for itself, or for the task_group that it is in");
}

result<void> supervisor::wait_for_children(bool can_interrupt) {
  refuse_own_child();
  std::unique_lock guard(lock_);
  if (pending_ == 0) return {};
  // Any other thread simply waits until the process is gone.
  if (scheduler_.crew().inherited() || (scheduler_.abandoned() && is_exiting_thread()))
    misuse("a wait for a task that will never end, because its runtime was left behind by exit or fork");
  wait_link link;
  return waiter(current_fiber(), {"task join", this}, can_interrupt).wait_in(joiners_, link, guard).status();
}

result<void> supervisor::join() {
  if (const std::errc reason = pending_interrupt(enter_wait()); reason != std::errc{}) return reason;
  if (abandoned()) return std::errc::operation_canceled;
  return wait_for_children(interruptible);
}

void supervisor::wait() {
  std::errc reason = pending_interrupt(enter_wait());
  if (reason == std::errc{}) {
    const result<void> waited = wait_for_children(interruptible);
    if (waited) return;
    reason = static_cast<std::errc>(waited.error().value());
  }
  cancel(reason);
  static_cast<void>(wait_for_children(uninterruptible));
}

bool supervisor::cancel_and_wait() noexcept {
  if (done()) return true;
  if (abandoned()) return false;
  cancel();
  static_cast<void>(wait_for_children(uninterruptible));
  return true;
}

bool supervisor::detach() noexcept {
  const std::lock_guard guard(lock_);
  detached_ = true;
  return pending_ == 0;
}

bool supervisor::done() noexcept {
  const std::lock_guard guard(lock_);
  return pending_ == 0;
}

bool supervisor::abandoned() noexcept {
  const std::lock_guard guard(lock_);
  return pending_ != 0 && scheduler_.abandoned();
}

void log_uncollected(const char* thrower, const std::exception_ptr& error) noexcept {
  message line;
  line << thrower << " ended with an exception that nobody collected: ";
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    line << quoted{known.what()};
  } catch (...) {
    line << "it is not a std::exception";
  }
  line.log();
}

}  // namespace weft::detail
