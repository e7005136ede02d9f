#include "runtime/src/scheduler/stack_waiters.hpp"

#include <sys/resource.h>

#include <utility>

namespace weft::detail {

void stack_waiters::add(job& work, crew& workers) noexcept {
  const bool is_first = jobs_.empty();
  jobs_.push(work);
  // Sleepers may hold warm stacks.
  if (is_first)
    for (dispatcher* each : workers.active()) each->wake_thread();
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

void stack_waiters::retry(dispatcher& own) noexcept {
  while (runnable* work = jobs_.take(1).pop()) {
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
  }
}

}  // namespace weft::detail
