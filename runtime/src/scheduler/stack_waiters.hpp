#pragma once

#include <sys/resource.h>

#include <chrono>
#include <cstdint>
#include <utility>

#include "runtime/src/dispatch/dispatcher.hpp"
#include "runtime/src/queues/locked_queue.hpp"

namespace weft::detail {

/// Jobs that can't start, because there is no address space for another stack.
class alignas(cache_line) stack_waiters {
 public:
  /// Address space can come free without weft knowing, so a sleeping worker tries again this often.
  static constexpr clock::duration retry_period = tuning::longest_watch_period;

  bool empty() const noexcept { return jobs_.empty(); }
  /// For whoever has found that nothing can happen unless one of these jobs starts. Returns whether many tries have
  /// failed since that was first found. The stacks are then held by fibers that wait for these jobs.
  bool are_hopeless() noexcept {
    is_last_hope_.store(true, relaxed);
    return last_tries_.load(relaxed) >= tries_before_giving_up;
  }
  /// Names the limit in the log, the first time.
  void add(job& work, shared_state& workers) noexcept {
    const bool is_first = jobs_.empty();
    jobs_.push(work);
    // Sleepers may hold warm stacks.
    if (is_first)
      for (worker_handle* each : workers.live()) each->wake_thread();
    if (has_warned_.exchange(true, relaxed)) return;
    message line;
    line << "no address space for another stack, with " << workers.fibers().size() << " in use. The limit is ";
    bool is_limited = false;
    for (const auto& [resource, name] :
         {std::pair(RLIMIT_AS, "RLIMIT_AS (ulimit -v)"), {RLIMIT_DATA, "RLIMIT_DATA (ulimit -d)"}})
      if (rlimit limit{}; getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        line << (std::exchange(is_limited, true) ? ", or " : "") << name << ", at " << (limit.rlim_cur >> 20) << " MiB";
    if (!is_limited) line << "vm.max_map_count, RLIMIT_MEMLOCK after mlockall, or memory under vm.overcommit_memory=2";
    (line << ". New fibers wait until others end; a smaller WEFT_STACK_SIZE fits more.").log();
  }

  /// Queues those on `own` that it finds a stack for.
  void retry(dispatcher& own) noexcept {
    while (runnable* work = jobs_.pop()) {
      fiber* fresh = own.make_resumable(*work);
      if (!fresh) {
        jobs_.push(*work);
        if (own.index() == 0 && is_last_hope_.load(relaxed)) last_tries_.fetch_add(1, relaxed);
        // What this worker keeps warm is of the wrong size, but its address space may help.
        return own.idle_fibers().shed_all();
      }
      is_last_hope_.store(false, relaxed);
      last_tries_.store(0, relaxed);
      own.ready().push(*fresh);
      own.offer_work();
    }
  }

 private:
  static constexpr std::uint32_t tries_before_giving_up = 100;

  locked_queue jobs_;
  atomic<bool> is_last_hope_{false};
  atomic<std::uint32_t> last_tries_{0};  // by the first worker, which keeps time
  atomic<bool> has_warned_{false};
};

}  // namespace weft::detail
