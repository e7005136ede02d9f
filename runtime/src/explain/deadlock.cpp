// Everyone whom weft knows sleeps. That is a deadlock unless the clock or the kernel can end some wait, or there is a
// thread that weft doesn't know, or a wake-up has been sent and not yet received.
//
// These are read one after another, so the verdict holds only if nobody has woken meanwhile: the last step checks that.
// Where the answer is "not now", whoever is still to act will fall asleep later, and look again.
#include "runtime/src/explain/deadlock.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <weft/errno.hpp>

#include "runtime/src/explain/runtime_registry.hpp"
#include "runtime/src/fiber/thread_registry.hpp"
#include "runtime/src/scheduler/scheduler.hpp"

namespace weft::detail {
namespace {

template <class Test>
bool any_runtime(Test test) {
  bool found = false;
  known_runtimes.runtimes.for_each([&](diagnostics& each) { found = found || test(each.observed()); });
  return found;
}

bool has_self_ending_wait(scheduler& runtime) noexcept {
  std::uint64_t sum = 0;
  for (const worker_handle* each : runtime.members()) sum += each->counters().self_ending_waits.get();
  // A dormant job takes its wait off the count only once it has a stack.
  if (!runtime.without_stack.empty())
    for (worker_handle* each : runtime.members())
      each->dormant().for_each([&](const dormant_job& one) { sum -= one.is_woken() ? one.weight() : 0; });
  return sum != 0;
}

bool has_work_in_transit(scheduler& runtime) noexcept {
  return !runtime.injected().empty() ||
         std::ranges::any_of(runtime.members(), [](const worker_handle* each) { return !each->queue().empty(); });
}

bool may_yet_find_a_stack(scheduler& runtime) noexcept {
  stack_waiters& jobs = runtime.without_stack;
  return !jobs.empty() && !jobs.are_hopeless();
}

bool any_thread_was_woken() noexcept {
  bool found = false;
  known_threads.threads.for_each([&](known_thread& each) {
    const std::lock_guard guard(each.lock);
    found = found || (each.waiting && !each.waiting->word.is_asleep());
  });
  return found;
}

// Zero if none is found, as happens when threads end during the listing.
pid_t find_unknown_thread() noexcept {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc/self/task"), closedir);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this thread's own.
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    const auto id = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    bool is_known = id == 0;
    known_threads.threads.for_each([&](const known_thread& each) { is_known = is_known || each.id == id; });
    if (!is_known) return id;
  }
  return 0;
}

// An unknown thread may end without ever calling weft, so a worker is told to look again when one does.
bool may_have_unknown_threads() noexcept {
  if (!known_threads.has_main_thread) return true;
  if (known_runtimes.unknown_thread != 0 && system_call(SYS_tgkill, getpid(), known_runtimes.unknown_thread, 0) == 0)
    return true;
  constexpr int most_tries = 8;
  for (int tries = 0; tries < most_tries; ++tries) {
    // The folder has a link for each thread, and two more. Unlike a listing, that is read at one instant.
    struct stat folder{};
    if (stat("/proc/self/task", &folder) != 0) return true;
    if (folder.st_nlink == known_threads.thread_count + 2) return false;
    if (const pid_t found = find_unknown_thread(); found != 0 && known_runtimes.watch_unknown_thread(found) != -ESRCH)
      break;
  }
  return true;
}

bool any_wake_up_in_transit() noexcept { return any_runtime(has_work_in_transit) || any_thread_was_woken(); }

bool is_deadlock(std::uint64_t activity) noexcept {
  const std::lock_guard guard(known_threads.lock);
  if (known_runtimes.runtimes.empty() || known_threads.activity.load(relaxed) != activity) return false;
  if (any_runtime([](scheduler& runtime) {
        return !runtime.settings().detect_deadlock || runtime.abandoned() || has_self_ending_wait(runtime);
      }))
    return false;
  // Looking for unknown threads opens descriptors. It must not take a number from a thread that has woken meanwhile.
  if (any_wake_up_in_transit() || known_threads.activity.load(relaxed) != activity) return false;
  // An unknown thread may have sent a wake-up and then ended.
  if (may_have_unknown_threads() || any_wake_up_in_transit()) return false;
  if (known_threads.activity.load(relaxed) != activity || any_runtime(may_yet_find_a_stack)) return false;
  // From here on the caller counts as awake, so there is one report.
  return known_threads.activity.compare_exchange_strong(activity, activity + thread_registry::one_waking, acq_rel);
}

}  // namespace

void look_for_deadlock(std::uint64_t activity) noexcept {
  const int users_error = errno;
  const bool found = is_deadlock(activity);
  errno = users_error;
  if (!found) return;
  log_text(
      "deadlock: every fiber and thread waits for another, and no timer, descriptor or blocking call is pending. "
      "WEFT_DETECT_DEADLOCK=off lets the process hang instead.");
  if (any_runtime([](scheduler& runtime) { return !runtime.without_stack.empty(); }))
    log_text("some fibers can't start, because those that wait have taken all the address space for stacks.");
  known_runtimes.runtimes.for_each([](diagnostics& each) { each.log_dump_and_write_reports(); });
  std::abort();
}

}  // namespace weft::detail
