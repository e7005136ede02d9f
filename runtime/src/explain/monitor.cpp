#include "runtime/src/explain/monitor.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <memory>
#include <mutex>
#include <system_error>
#include <utility>

#include "runtime/src/base/futex.hpp"
#include "runtime/src/explain/diagnostics.hpp"
#include "runtime/src/fiber/thread_registry.hpp"
#include "runtime/src/scheduler/scheduler.hpp"

namespace weft::detail {
namespace {

// All monitors sleep on one word, so that a signal handler needs no list of them.
atomic<std::uint32_t> monitor_calls{0};

void wake_monitors() noexcept {
  monitor_calls.fetch_add(1, seq_cst);
  futex_wake_all(&monitor_calls);
}

/// A signal that runtimes may share. The program's own handler comes back when the last of them ends. If it had none,
/// this one stays and does nothing: an operator's request for a dump must not kill a process that is shutting down.
class dump_signal {
 public:
  static dump_signal& numbered(int number) noexcept {
    static constinit std::array<dump_signal, NSIG> all;
    return all[static_cast<std::size_t>(number)];
  }

  std::uint32_t arrivals() const noexcept { return arrivals_.load(seq_cst); }

  void take(int number) noexcept {
    struct sigaction own{};
    own.sa_handler = on_arrival;
    own.sa_flags = SA_RESTART | SA_ONSTACK;
    const std::lock_guard guard(lock_);
    if (users_++ == 0) sigaction(number, &own, &programs_);
  }

  void give_back(int number) noexcept {
    const std::lock_guard guard(lock_);
    if (--users_ == 0) restore(number);
  }

  void forget_users(int number) noexcept {
    std::construct_at(&lock_);
    if (std::exchange(users_, 0) != 0) restore(number);
  }

 private:
  static void on_arrival(int number) noexcept {
    numbered(number).arrivals_.fetch_add(1, seq_cst);
    wake_monitors();
  }

  void restore(int number) const noexcept {
    if (programs_.sa_handler != SIG_DFL) sigaction(number, &programs_, nullptr);
  }

  atomic<std::uint32_t> arrivals_{0};
  spin_lock lock_;
  std::size_t users_ = 0;
  struct sigaction programs_{};
};

}  // namespace

monitor::monitor(diagnostics& owner)
    : owner_(owner), shared_(owner.observed()), signal_(shared_.settings().dump_signal), stalls_(owner.observed()) {}

void monitor::start() {
  signals_answered_ = dump_signal::numbered(signal_).arrivals();
  if (signal_ != 0) dump_signal::numbered(signal_).take(signal_);
  try {
    thread_ = std::thread([this] { run(); });
  } catch (const std::system_error& error) {
    if (signal_ != 0) dump_signal::numbered(signal_).give_back(signal_);
    throw std::system_error(error.code(), "weft: can't start the thread for WEFT_DUMP_SIGNAL and WEFT_STALL_MS");
  }
}

void monitor::stop() noexcept {
  is_stopping_.exchange(true, seq_cst);
  wake_monitors();
  thread_.join();
  if (signal_ != 0) dump_signal::numbered(signal_).give_back(signal_);
}

void monitor::abandon(clock::time_point limit) noexcept {
  is_stopping_.exchange(true, seq_cst);
  wake_monitors();
  for (backoff delay; !has_stopped_.load(acquire) && clock::now() < limit;) delay.pause();
  pthread_detach(thread_.native_handle());
}

void monitor::reset_after_fork() noexcept {
  for (int number = 1; number < NSIG; ++number) dump_signal::numbered(number).forget_users(number);
}

void monitor::run() noexcept {
  pthread_setname_np(pthread_self(), "weft-monitor");
  thread_registry::add_this_thread();
  sigset_t own;
  sigemptyset(&own);
  if (signal_ != 0) sigaddset(&own, signal_);
  // A program that blocks every signal in its other threads still gets its dumps.
  pthread_sigmask(SIG_UNBLOCK, &own, nullptr);

  for (std::uint32_t calls; calls = monitor_calls.load(seq_cst), !is_stopping_.load(seq_cst);) {
    const std::uint32_t arrivals = dump_signal::numbered(signal_).arrivals();
    if (std::exchange(signals_answered_, arrivals) != arrivals) owner_.log_dump_and_write_reports();
    const clock::time_point limit = shared_.settings().stall_time.count() != 0 ? watch_for_stalls() : never;
    thread_registry::fall_asleep();
    futex_wait(monitor_calls, calls, limit);
    thread_registry::wake_up();
  }
  has_stopped_.store(true, release);
}

clock::time_point monitor::watch_for_stalls() noexcept try {
  const clock::time_point again = stalls_.look();
  auto any_awake = [&] { return !std::ranges::all_of(shared_.live(), &worker_handle::is_asleep); };
  if (any_awake()) return again;
  sleeps_without_limit_.store(true, relaxed);
  // Pairs with the fence in note_awake_worker(): this sees the worker awake, or the worker sees this sleeping without a
  // limit.
  full_fence();
  return any_awake() ? again : never;
} catch (const std::exception& error) {
  (message() << "can't report a stall: " << error.what()).log();
  return clock::now() + shared_.settings().stall_time;
}

void monitor::note_awake_worker() noexcept {
  full_fence();
  if (sleeps_without_limit_.load(relaxed) && sleeps_without_limit_.exchange(false, relaxed)) wake_monitors();
}

}  // namespace weft::detail
