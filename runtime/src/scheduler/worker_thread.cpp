#include "runtime/src/scheduler/worker_thread.hpp"

#include <utility>

#include "runtime/src/base/futex.hpp"
#include "runtime/src/fiber/thread_registry.hpp"

namespace weft::detail {

void worker_thread::start(const std::string& name, const sigset_t& blocked, std::function<void()> body) {
  body_ = std::move(body);
  has_returned_.store(false, relaxed);
  thread_.joinable() ? give_order() : thread_.start(name, blocked, [this] { serve(); });
  is_working_ = true;
}

bool worker_thread::try_finish() noexcept {
  if (has_returned_.load(acquire)) is_working_ = false;
  return !is_working_;
}

void worker_thread::join() noexcept {
  if (!thread_.joinable()) return;
  last_order_.store(orders_.load(relaxed) + 1, relaxed);
  give_order();
  thread_.join();
  is_working_ = false;
}

void worker_thread::give_order() noexcept {
  orders_.fetch_add(1, release);
  futex_wake_all(&orders_);
}

void worker_thread::serve() noexcept {
  std::uint32_t taken = 0;
  do {
    body_();
    has_returned_.store(true, release);
    thread_registry::fall_asleep();
    while (orders_.load(acquire) == taken) futex_wait(orders_, taken, never);
    thread_registry::wake_up();
  } while (++taken != last_order_.load(relaxed));
}

}  // namespace weft::detail
