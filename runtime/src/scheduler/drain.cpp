#include "runtime/src/scheduler/drain.hpp"

#include <mutex>
#include <new>
#include <vector>

#include "runtime/src/wait/waiter.hpp"

namespace weft::detail {

// The worker on which the last fiber ends fences before it sleeps, as does this. So one of them sees no fiber left.
bool drain::wait_until(clock::time_point limit, const void* shown_as) noexcept {
  std::unique_lock guard(lock_);
  full_fence();
  if (crew_.live_fibers() == 0) return true;
  wait_link link;
  waiter wait(current_fiber(), {"the end of a runtime", shown_as}, uninterruptible, limit);
  return wait.wait_in(waiters_, link, guard).claimed;
}

void drain::report_if_done() noexcept {
  if (!crew_.cancels_all() || crew_.live_fibers() != 0) return;
  wakeups woken;
  const std::lock_guard guard(lock_);
  waiters_.claim_all(woken);
}

void drain::name_holdouts() const noexcept {
  constexpr std::size_t most_named = 20;
  (message() << "a runtime is ending, and still waits for " << crew_.live_fibers() << " cancelled fiber(s):").log();
  // The log's handler is the user's code, and so is called outside the locks.
  std::vector<message> lines;
  std::size_t named = 0;
  try {
    lines.reserve(most_named);
  } catch (const std::bad_alloc&) {
    return;
  }
  crew_.fibers().for_each([&](const fiber& each) {
    if (each.id() == 0 || named++ >= most_named) return;
    const char* action = each.waiting_for.load(relaxed);
    const std::lock_guard guard(each.extras_lock);
    lines.emplace_back() << "  " << each << (action ? ", waiting in " : ", running") << (action ? action : "");
  });
  for (const message& line : lines) line.log();
  if (named > most_named) (message() << "  and " << named - most_named << " more").log();
}

}  // namespace weft::detail
