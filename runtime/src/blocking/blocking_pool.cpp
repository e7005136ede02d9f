#include "runtime/src/blocking/blocking_pool.hpp"

#include <utility>

#include "runtime/src/wait/waiter.hpp"

namespace weft::detail {

blocking_pool::blocking_pool(const resolved_settings& settings)
    : most_threads_(settings.blocking_threads), idle_time_(settings.blocking_idle_time), threads_(settings) {}

result<void> blocking_pool::run(blocking_job& work, const char* action, bool can_interrupt) noexcept {
  if (const std::errc reason = pending_interrupt(enter_wait()); can_interrupt && reason != std::errc{}) return reason;
  if (const result<void> submitted = submit(work); !submitted) return submitted;
  guard_type guard(lock_);
  const result<void> waited = await(work, guard, action, can_interrupt);
  return work.progress_ == stage::queued ? waited : await(work, guard, action, uninterruptible);
}

result<void> blocking_pool::run_or_abandon(std::unique_ptr<blocking_job>& work, const char* action) noexcept {
  if (const std::errc reason = pending_interrupt(enter_wait()); reason != std::errc{}) return reason;
  if (const result<void> submitted = submit(*work); !submitted) return submitted;
  guard_type guard(lock_);
  const result<void> waited = await(*work, guard, action, interruptible);
  if (work->progress_ == stage::running) {
    work.release()->progress_ = stage::abandoned;
    ++abandoned_;
  }
  return waited;
}

result<void> blocking_pool::submit(blocking_job& work) noexcept {
  wakeups woken;
  guard_type guard(lock_);
  queue_.push_back(work);
  ++counts_.queued;
  // A job may rely only on threads that exist, so it outwaits starts that could still fail.
  for (backoff delay; work.progress_ == stage::queued && !idle_.claim_first(woken); guard.lock()) {
    if (counts_.threads + starting_ < most_threads_) {
      ++starting_;
      guard.unlock();
      const int error = start_thread();
      guard.lock();
      --starting_;
      if (error == 0) ++counts_.threads;
      if (error == 0 || counts_.threads > 0 || work.progress_ != stage::queued) break;
      queue_.erase(work);
      --counts_.queued;
      return std::errc{error};
    }
    if (counts_.threads > 0) break;
    guard.unlock();
    delay.pause();
  }
  return {};
}

// Takes a job that hasn't started off the queue if it fails. The lock is held before and after.
// NOLINTBEGIN(clang-analyzer-core.StackAddressEscape): whoever ends the wait takes the link out of the list.
result<void> blocking_pool::await(blocking_job& work, guard_type& guard, const char* action,
                                  bool can_interrupt) noexcept {
  if (work.progress_ == stage::done) return {};
  wait_link link;
  const wait_reason reason{.action = action, .ends_by = wait_end::outside};
  const wait_outcome outcome = waiter(current_fiber(), reason, can_interrupt).wait_in(work.caller_, link, guard);
  guard.lock();
  if (work.progress_ == stage::done) return {};
  if (work.progress_ == stage::queued) {
    queue_.erase(work);
    --counts_.queued;
  }
  return outcome.status();
}
// NOLINTEND(clang-analyzer-core.StackAddressEscape)

int blocking_pool::start_thread() noexcept {
  using owner = std::shared_ptr<blocking_pool>;
  auto* share = new (std::nothrow) owner(weak_from_this().lock());
  if (!share) return ENOMEM;
  auto body = [](void* given) -> void* {
    const std::unique_ptr<owner> pool(static_cast<owner*>(given));
    (*pool)->serve();
    return nullptr;
  };
  const int error = threads_.start(body, share);
  if (error != 0) delete share;
  return error;
}

void blocking_pool::serve() noexcept {
  pthread_setname_np(pthread_self(), "weft-blocking");
  for (blocking_job* work = nullptr; (work = next_job(work));) work->run();
}

// The thread is idle, or has its next job, before the last caller wakes. So calls in a row need only one thread.
blocking_job* blocking_pool::next_job(blocking_job* finished) noexcept {
  std::unique_ptr<blocking_job> unwanted;
  wakeups woken;
  guard_type guard(lock_);
  if (finished) {
    --counts_.busy;
    ++counts_.finished;
    if (std::exchange(finished->progress_, stage::done) == stage::abandoned) {
      --abandoned_;
      unwanted.reset(finished);
    } else {
      finished->caller_.claim_all(woken);
    }
  }
  for (bool timed_out = false;; guard.lock()) {
    if (blocking_job* next = state_ == state::frozen ? nullptr : queue_.pop_front()) {
      --counts_.queued;
      ++counts_.busy;
      next->progress_ = stage::running;
      return next;
    }
    // While a start is under way, this thread may be the one that has yet to be counted.
    if ((timed_out || state_ != state::open) && starting_ == 0) break;
    wait_link link;
    waiter wait(current_fiber(), {.action = "work for the blocking pool", .ends_by = wait_end::idleness},
                uninterruptible, to_time_point(idle_time_));
    wait.join(idle_, link, true);
    wait.open();
    guard.unlock();
    woken.deliver();
    unwanted.reset();
    timed_out = !wait.park().claimed;
    wait.leave(link, lock_);
  }
  --counts_.threads;
  threads_.end_calling_thread(guard, state_ == state::closing);
  return nullptr;
}

void blocking_pool::close() noexcept {
  wakeups woken;
  guard_type guard(lock_);
  state_ = state::closing;
  idle_.claim_all(woken);
  for (backoff delay; counts_.threads > abandoned_; guard.lock()) {
    guard.unlock();
    woken.deliver();
    delay.pause();
  }
  state_ = state::closed;
  threads_.join_last(guard);
}

void blocking_pool::freeze() noexcept {
  const std::lock_guard guard(lock_);
  state_ = state::frozen;
}

blocking_stats blocking_pool::stats() const noexcept {
  const std::lock_guard guard(lock_);
  return counts_;
}

}  // namespace weft::detail
