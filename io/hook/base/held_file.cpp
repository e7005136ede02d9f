#include "io/hook/base/held_file.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/select.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <csignal>
#include <memory>
#include <mutex>
#include <new>
#include <weft/detail/spin_lock.hpp>

#include "io/hook/base/parking.hpp"
#include "runtime/src/base/kernel_scheduling.hpp"
#include "runtime/src/base/per_thread.hpp"
#include "runtime/src/base/system_call.hpp"
#include "runtime/src/base/thread_sleep.hpp"

namespace weft::detail {

// A signal handler that has interrupted a holder must not wait for a lock.
WEFT_PER_THREAD(buckets_locked, atomic<int>);

WEFT_PER_THREAD(known_thread_id, pid_t);

/// The calls on some numbers. They lie on their callers' stacks, so an allocator may make one.
struct file_bucket {
  void lock() noexcept {
    buckets_locked().store(buckets_locked().load(relaxed) + 1, relaxed);
    std::atomic_signal_fence(seq_cst);
    guard.lock();
  }
  void unlock() noexcept {
    guard.unlock();
    std::atomic_signal_fence(seq_cst);
    buckets_locked().store(buckets_locked().load(relaxed) - 1, relaxed);
  }

  void add(held_file& call) noexcept {
    calls.push_back(call);
    call.home_.store(this, relaxed);
    is_busy.store(true, relaxed);
  }
  void erase(held_file& call) noexcept {
    calls.erase(call);
    is_busy.store(!calls.empty(), release);
  }
  held_file* find(auto is_wanted) const noexcept {
    held_file* call = calls.front();
    while (call && !is_wanted(*call, call->number_.load(relaxed))) call = call->hook.next;
    return call;
  }

  /// The calls are the parent's, and so are their duplicates, which would keep its connections open.
  void reset_after_fork() noexcept {
    const bool is_whole = guard.try_lock();
    for (const held_file* call = is_whole ? calls.front() : nullptr; call; call = call->hook.next)
      if (call->has_duplicate_) close_descriptor(call->number_.load(relaxed));
    std::construct_at(this);
  }

  spin_lock guard;
  atomic<bool> is_busy{false};
  linked_list<held_file> calls;
};

namespace {

constexpr int file_bucket_count = 4096;
constinit std::array<file_bucket, file_bucket_count> file_buckets;
constinit spin_lock moving_lock;  // only its holder may have two buckets locked
constinit atomic<held_file*> lingering_duplicates{nullptr};
constinit atomic<pid_t> process_of_calls{0};

// Neighbouring numbers are often on different workers, so they get different cache lines.
file_bucket& bucket_of_number(int fd) noexcept {
  return file_buckets[static_cast<unsigned>(fd) * 67 % file_bucket_count];
}

pid_t cached_thread_id() noexcept {
  return known_thread_id() ? known_thread_id() : known_thread_id() = id_of_this_thread();
}

pid_t id_of_this_process() noexcept { return static_cast<pid_t>(system_call(SYS_getpid)); }

// A child of vfork shares this memory, but has a table of descriptors of its own.
bool may_touch_calls() noexcept {
  return buckets_locked().load(relaxed) == 0 && id_of_this_process() == process_of_calls.load(relaxed);
}

// It reports the process's own locks too, which F_GETLK doesn't. Another's may hide one of those, so any lock counts.
bool has_record_lock(int fd) noexcept {
  struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0};
  return system_call(SYS_fcntl, fd, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

class all_signals_blocked {
 public:
  all_signals_blocked() noexcept {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  all_signals_blocked(const all_signals_blocked&) = delete;
  all_signals_blocked& operator=(const all_signals_blocked&) = delete;
  ~all_signals_blocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

void close_beneath_calls(int fd) noexcept {
  number_release released(fd);
  released.wake_moved_calls();
  close_descriptor(fd);
}

void forget_calls_of_parent() noexcept {
  process_of_calls.store(id_of_this_process(), relaxed);
  known_thread_id() = 0;
  std::construct_at(&moving_lock);
  for (file_bucket& each : file_buckets) each.reset_after_fork();
}

[[gnu::constructor(101)]] void start_holding_files() noexcept {
  process_of_calls.store(id_of_this_process(), relaxed);
  set_closer_of_owned(close_beneath_calls);
  pthread_atfork(nullptr, nullptr, forget_calls_of_parent);
}

}  // namespace

held_file::held_file(int fd, until how_long) noexcept
    : given_(fd),
      how_long_(how_long),
      process_(process_of_calls.load(relaxed)),
      number_(fd),
      used_(how_long == until::first_use_blocks ? fd : none),
      home_(nullptr) {
  file_bucket& home = bucket_of_number(fd);
  const std::lock_guard guard(home);
  home.add(*this);
}

void held_file::under_lock(auto act) noexcept {
  for (;;) {
    file_bucket& home = *home_.load(relaxed);
    const std::lock_guard guard(home);
    if (home_.load(relaxed) == &home) return act(home);
  }
}

held_file::~held_file() {
  used_.store(none, release);
  if (process_ != process_of_calls.load(relaxed)) return;
  int unneeded = none;
  under_lock([&](file_bucket& home) {
    home.erase(*this);
    const int own = number_.load(relaxed);
    auto shares_it = [own](const held_file& other, int fd) { return fd == own && other.has_duplicate_; };
    if (has_duplicate_ && !home.find(shares_it)) unneeded = own;
  });
  if (unneeded != none) close_duplicate(unneeded);
}

// Sequentially consistent: this sees the new number, or await_end_of_use() sees the old one in use.
int held_file::begin_use() noexcept {
  user_.store(cached_thread_id(), relaxed);
  for (int fd = number_.load(relaxed);;) {
    used_.exchange(fd, seq_cst);
    const int current = number_.load(seq_cst);
    if (current == std::exchange(fd, current)) return current;
  }
}

bool held_file::listen(int wakeup_fd) noexcept {
  if (wakeup_fd != wakeup_fd_) under_lock([&](file_bucket&) { wakeup_fd_ = wakeup_fd; });
  return number_.load(seq_cst) == awaited_;
}

void held_file::wake_thread() const noexcept {
  if (wakeup_fd_ >= 0) thread_sleep::nudge(wakeup_fd_);
}

// A use that blocks has the file in the kernel, and may last for ever. A thread can also sleep on its way there, in a
// page fault, and /proc may not answer. So it has a moment in any case, and longer if it has yet to be started.
void held_file::await_end_of_use(int fd) const noexcept {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  for (backoff delay; used_.load(seq_cst) == fd; delay.pause()) {
    const pid_t user = user_.load(relaxed);
    // This is a signal handler on top of the call. The kernel, too, would restart that by its number.
    if (user == cached_thread_id()) return;
    if (std::chrono::steady_clock::now() - start > (user ? 10ms : 1000ms) && !is_runnable(user).value_or(false)) return;
  }
}

void held_file::move_to(int duplicate) noexcept {
  const int fd = number_.load(relaxed);
  if (how_long_ == until::first_use_blocks) await_end_of_use(fd);
  number_.exchange(duplicate, seq_cst);
  has_duplicate_ = duplicate != none;
  if (how_long_ == until::call_returns) await_end_of_use(fd);
  wake_thread();
}

// Closing any descriptor of a file drops all the process's record locks on it, and the program may have taken some
// since its own close. The duplicate then stays, and is looked at again after each close.
void held_file::close_duplicate(int fd) noexcept {
  if (!has_record_lock(fd)) return close_descriptor(fd);
  const kept_errno callers;
  auto* const keeper = new (std::nothrow) held_file(fd);
  if (!keeper) return;
  keeper->under_lock([&](file_bucket&) { keeper->has_duplicate_ = keeper->number_.load(relaxed) != none; });
  keeper->next_lingering_ = lingering_duplicates.load(relaxed);
  while (!lingering_duplicates.compare_exchange_weak(keeper->next_lingering_, keeper, release, relaxed)) continue;
}

void held_file::close_lingering_duplicates() noexcept {
  if (!lingering_duplicates.load(relaxed) || is_in_signal_handler() || !may_touch_calls()) return;
  const kept_errno callers;
  for (held_file* keeper = lingering_duplicates.exchange(nullptr, acquire); keeper;)
    delete std::exchange(keeper, keeper->next_lingering_);
}

void number_release::for_each_busy_bucket(auto visit) const noexcept {
  if (first_ < 0) return;
  for (int step = 0; step <= std::min(last_ - first_, file_bucket_count - 1); ++step)
    if (file_bucket& each = bucket_of_number(first_ + step); each.is_busy.load(acquire) && may_touch_calls())
      visit(each);
}

number_release::number_release(int first, int last) noexcept
    : first_(first), last_(std::max(last, -1)), lowest_seen_(INT_MAX) {
  for_each_busy_bucket([this](file_bucket& each) {
    auto is_released = [this](const held_file&, int fd) { return fd >= first_ && fd <= last_; };
    if (const std::lock_guard guard(each); !each.find(is_released)) return;
    const all_signals_blocked quiet;
    const std::lock_guard moving(moving_lock);
    const std::lock_guard guard(each);
    while (const held_file* call = each.find(is_released)) move_calls(each, call->number_.load(relaxed));
  });
}

number_release::~number_release() {
  for_each_busy_bucket([this](file_bucket& each) {
    const std::lock_guard guard(each);
    each.calls.for_each([this](const held_file& latecomer) {
      const int fd = latecomer.number_.load(relaxed);
      if (fd < first_ || fd > last_) return;
      latecomer.wake_thread();
      note_for_waking(fd);
      wakes_moved_calls_ = true;
    });
  });
  // Waking a fiber takes the scheduler's locks.
  if (wakes_moved_calls_ && highest_seen_ >= 0 && !is_in_signal_handler()) {
    const kept_errno callers;
    for (int fd = lowest_seen_; fd <= highest_seen_; ++fd) wake_waiters_on(fd);
  }
  held_file::close_lingering_duplicates();
}

void number_release::note_for_waking(int fd) noexcept {
  lowest_seen_ = std::min(lowest_seen_, fd);
  highest_seen_ = std::max(highest_seen_, fd);
}

void number_release::move_calls(file_bucket& from, int fd) noexcept {
  auto needs_duplicate = [fd](const held_file& call, int number) {
    return number == fd && call.how_long_ == held_file::until::call_returns;
  };
  const int duplicate = from.find(needs_duplicate) ? duplicate_of(fd) : held_file::none;
  file_bucket& to = duplicate == held_file::none ? from : bucket_of_number(duplicate);
  // No call can leave before all have come, or it would take itself for the last.
  std::unique_lock guard(to, std::defer_lock);
  if (&to != &from) guard.lock();
  for (held_file* next = from.calls.front(); next;) {
    held_file& call = *std::exchange(next, next->hook.next);
    const int number = call.number_.load(relaxed);
    if (number != fd) continue;
    call.move_to(needs_duplicate(call, number) ? duplicate : held_file::none);
    if (&to != &from) from.erase(call), to.add(call);
  }
  note_for_waking(fd);
  if (duplicate == held_file::none) wakes_moved_calls_ = true;
}

// High numbers come first, because programs count on getting the lowest, and select takes only those.
int number_release::duplicate_of(int fd) const noexcept {
  const int past_last = last_ < INT_MAX ? std::max(last_ + 1, STDERR_FILENO + 1) : last_;
  for (const int least : {FD_SETSIZE, FD_SETSIZE / 2, past_last, STDERR_FILENO + 1}) {
    const auto made = static_cast<int>(system_call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, least));
    if (made >= 0 && (made < first_ || made > last_)) return made;
    // The file's record locks are about to go in any case.
    if (made >= 0) close_descriptor(made);
  }
  return held_file::none;
}

int number_of_stream(FILE* stream) noexcept {
  const kept_errno callers;
  return fileno(stream);
}

}  // namespace weft::detail
