// A handler, and not a signalfd, which works only if every thread blocks the signal, also those that exist already.
// The handler writes the signal's number into the pipe of each set that wants it.
#include <fcntl.h>
#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <string>
#include <weft/signal_set.hpp>

#include "io/src/pipe_ends.hpp"
#include "io/src/socket_call.hpp"
#include "io/src/socket_setup.hpp"

namespace weft {
namespace detail {

struct signal_subscription {
  std::uint64_t wanted = 0;
  socket reader;
  int writer = -1;
  atomic<std::uint64_t> in_pipe{0};  // each signal is there once at most, so a flood of one can't crowd out another
  atomic<signal_subscription*> next{nullptr};
};

namespace {

constexpr int last_signal = 64;
constexpr std::uint64_t no_pipe = ~0ULL;  // for `in_pipe`

struct disposition {
  int sets = 0;
  struct sigaction found{};
};

// Handlers walk the list without the lock. Whoever unlinks an entry then outwaits the handlers that are running. Both
// sides are sequentially consistent, so a handler is either counted or doesn't find the entry.
spin_lock registry_lock;
atomic<signal_subscription*> subscriptions{nullptr};
atomic<int> running_handlers{0};
std::array<disposition, last_signal + 1> dispositions;

constexpr std::uint64_t bit(int signal) noexcept { return 1ULL << (signal - 1); }

void forward(int signal) noexcept {
  running_handlers.fetch_add(1, seq_cst);
  const auto number = static_cast<std::uint8_t>(signal);
  for (signal_subscription* each = subscriptions.load(seq_cst); each; each = each->next.load(seq_cst))
    if (each->wanted & bit(signal) && !(each->in_pipe.fetch_or(bit(signal), acq_rel) & bit(signal)))
      system_call(SYS_write, each->writer, &number, 1UL);
  running_handlers.fetch_sub(1, release);
}

std::uint64_t checked_bits(std::initializer_list<int> signals) {
  std::uint64_t bits = 0;
  for (const int signal : signals) {
    const char* problem = nullptr;
    if (signal < 1 || signal > SIGRTMAX || (signal > SIGSYS && signal < SIGRTMIN)) problem = "it is no signal";
    if (signal == SIGKILL || signal == SIGSTOP) problem = "it can't be caught";
    if (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE)
      problem = "it reports a fault, which would only happen again";
    if (problem) throw std::invalid_argument("weft: signal_set can't take " + std::to_string(signal) + ": " + problem);
    bits |= bit(signal);
  }
  return bits;
}

// A child gets pipes of its own, or it and its parent would take each other's signals. They are blocked over the fork,
// so that none arrives before then.
sigset_t mask_before_fork;  // under the registry's lock

void before_fork() noexcept {
  registry_lock.lock();
  sigset_t caught;
  sigemptyset(&caught);
  for (int signal = 1; signal <= last_signal; ++signal)
    if (dispositions[static_cast<std::size_t>(signal)].sets > 0) sigaddset(&caught, signal);
  pthread_sigmask(SIG_BLOCK, &caught, &mask_before_fork);
}

void after_fork() noexcept {
  pthread_sigmask(SIG_SETMASK, &mask_before_fork, nullptr);
  registry_lock.unlock();
}

void after_fork_in_child() noexcept {
  running_handlers.store(0, relaxed);
  for (signal_subscription* each = subscriptions.load(relaxed); each; each = each->next.load(relaxed)) {
    std::array<int, 2> ends{};
    // Without a pipe of its own, the set takes no signal, and its waits fail.
    each->in_pipe.store(open_pipe(ends, O_NONBLOCK) == 0 ? 0 : no_pipe, relaxed);
    if (each->in_pipe.load(relaxed) != 0) continue;
    const scoped_fd reader(ends[0]), writer(ends[1]);
    system_call(SYS_dup3, reader.get(), each->reader.native_handle(), O_CLOEXEC);
    system_call(SYS_dup3, writer.get(), each->writer, O_CLOEXEC);
  }
  after_fork();
}

[[gnu::constructor]] void watch_forks() noexcept { pthread_atfork(before_fork, after_fork, after_fork_in_child); }

void subscribe(signal_subscription& added) noexcept {
  struct sigaction ours{};
  ours.sa_handler = forward;
  ours.sa_flags = SA_RESTART | SA_ONSTACK;  // not on a fiber's small stack
  const std::lock_guard guard(registry_lock);
  added.next.store(subscriptions.load(relaxed), relaxed);
  subscriptions.exchange(&added, seq_cst);
  for (int signal = 1; signal <= last_signal; ++signal)
    if (disposition& slot = dispositions[static_cast<std::size_t>(signal)];
        added.wanted & bit(signal) && slot.sets++ == 0)
      sigaction(signal, &ours, &slot.found);
}

// Returns false if that has been done already.
bool unsubscribe(signal_subscription& removed) noexcept {
  const std::lock_guard guard(registry_lock);
  atomic<signal_subscription*>* link = &subscriptions;
  for (; link->load(relaxed) != &removed; link = &link->load(relaxed)->next)
    if (!link->load(relaxed)) return false;
  for (int signal = 1; signal <= last_signal; ++signal)
    if (disposition& slot = dispositions[static_cast<std::size_t>(signal)];
        removed.wanted & bit(signal) && --slot.sets == 0)
      sigaction(signal, &slot.found, nullptr);
  link->exchange(removed.next.load(relaxed), seq_cst);
  for (backoff delay; running_handlers.load(seq_cst) != 0;) delay.pause();
  return true;
}

// Returns what the read gave.
long take_signal(signal_subscription& from, int fd, int& taken) noexcept {
  std::uint8_t number = 0;
  const long count = system_call(SYS_read, fd, &number, 1UL);
  if (count > 0) from.in_pipe.fetch_and(~bit(taken = number), acq_rel);
  return count;
}

}  // namespace

signal_interest::signal_interest(const signal_set& signals) noexcept : source(signals.subscription_) {
  if (!source || source->in_pipe.load(relaxed) == no_pipe) return;
  key = access::key(source->reader);
  take = [](descriptor_interest& ready) noexcept {
    auto& self = static_cast<signal_interest&>(ready);
    return call_on(self.key, [&](int reader) { return take_signal(*self.source, reader, self.taken); }) > 0;
  };
}

}  // namespace detail

using namespace detail;

signal_set::signal_set(std::initializer_list<int> signals) {
  subscription_ = std::make_shared<signal_subscription>();
  subscription_->wanted = checked_bits(signals);
  std::array<int, 2> ends{-1, -1};
  const long failed = open_pipe(ends, O_NONBLOCK);
  const result<descriptor_key> reader = own_new_descriptor(failed ? failed : ends[0]);
  if (!reader) {
    const scoped_fd unused(ends[1]);
    throw std::system_error(reader.error(), "weft: can't make the pipe of a signal_set");
  }
  subscription_->reader = socket(*reader);
  subscription_->writer = ends[1];
  subscribe(*subscription_);
}

signal_set& signal_set::operator=(signal_set&& other) noexcept {
  signal_set replaced(std::move(other));
  subscription_.swap(replaced.subscription_);
  return *this;
}

void signal_set::close() noexcept {
  // The woken waiter may destroy this object.
  const std::shared_ptr<signal_subscription> own = subscription_;
  if (!own || !unsubscribe(*own)) return;
  own->reader.close();
  close_descriptor(own->writer);
}

result<int> signal_set::wait() noexcept {
  const std::shared_ptr<signal_subscription> own = subscription_;
  if (!own || own->in_pipe.load(relaxed) == no_pipe) return std::errc::bad_file_descriptor;
  int number = 0;
  const result<std::size_t> count = call_until_ready(access::key(own->reader), {direction::in, "signal_set"},
                                                     [&](int fd) { return take_signal(*own, fd, number); });
  if (!count) return count.error();
  if (*count == 0) return std::errc::bad_file_descriptor;
  return number;
}

}  // namespace weft
