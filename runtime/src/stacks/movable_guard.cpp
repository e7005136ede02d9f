#include "runtime/src/stacks/movable_guard.hpp"

#include <sys/mman.h>

#include <mutex>
#include <weft/detail/spin_lock.hpp>

#include "runtime/src/base/fork_lock.hpp"
#include "runtime/src/base/message.hpp"
#include "runtime/src/base/system_call.hpp"
#include "runtime/src/stacks/stack_guards.hpp"

namespace weft::detail {
namespace {

// It is held over mprotect, which the kernel lets one thread of a process make at a time anyway.
constinit spin_lock movable_guards_lock;
constinit linked_list<movable_guard> movable_guards;  // the oldest first
constinit std::size_t movable_guard_count = 0;

// The priority puts it before the locks under which a stack is allocated.
[[gnu::constructor(101)]] void protect_movable_guards_from_forks() noexcept {
  hold_across_forks<movable_guards_lock>();
}

void say_that_guards_move() noexcept {
  static constinit atomic<bool> has_said{false};
  if (has_said.exchange(true, relaxed)) return;
  (message() << "there are more stacks than the " << 2 * guards_of_each_sort()
             << " guards that vm.max_map_count allows, so guards now move to the fibers that run. That costs some "
             << "microseconds each time. To avoid it, raise that sysctl or use Linux 6.13 or later.")
      .log();
}

[[gnu::noinline]] void say_that_a_stack_waits() noexcept {
  static constinit atomic<bool> has_said{false};
  if (!has_said.exchange(true, relaxed))
    log_text("a fiber waits for a stack guard, because the process has used up vm.max_map_count.");
}

}  // namespace

bool movable_guard::attach(std::byte* low_end, std::size_t size) noexcept {
  low_end_ = low_end;
  size_ = size;
  std::unique_lock guard(movable_guards_lock);
  const bool must_move_one = movable_guard_count >= guards_of_each_sort();
  const bool is_installed = install(stage::idle);
  guard.unlock();
  if (must_move_one) say_that_guards_move();
  return is_installed;
}

void movable_guard::detach() noexcept {
  const std::lock_guard guard(movable_guards_lock);
  if (stage_.exchange(stage::absent, relaxed) != stage::absent) remove();
}

[[gnu::noinline]] void movable_guard::enter() noexcept {
  // Acquire: pairs with the release in leave().
  if (auto expected = stage::idle; stage_.compare_exchange_strong(expected, stage::in_use, acquire)) return;
  for (backoff delay;; delay.pause()) {
    if (const std::lock_guard guard(movable_guards_lock); install(stage::in_use)) return;
    say_that_a_stack_waits();
  }
}

// If every guard is in use, the share is exceeded, by one guard for each thread at most.
bool movable_guard::install(stage next) noexcept {
  if (movable_guard_count >= guards_of_each_sort()) remove_oldest_idle();
  while (system_call(SYS_mprotect, low_end_, size_, PROT_NONE) != 0)
    if (!remove_oldest_idle()) return false;
  stage_.store(next, relaxed);
  movable_guards.push_back(*this);
  ++movable_guard_count;
  return true;
}

// The kernel merges the three mappings into one again.
void movable_guard::remove() noexcept {
  system_call(SYS_mprotect, low_end_, size_, PROT_READ | PROT_WRITE);
  movable_guards.erase(*this);
  --movable_guard_count;
}

bool movable_guard::remove_oldest_idle() noexcept {
  for (movable_guard* each = movable_guards.front(); each; each = each->hook.next) {
    if (auto expected = stage::idle; each->stage_.compare_exchange_strong(expected, stage::absent, acquire)) {
      each->remove();
      return true;
    }
  }
  return false;
}

}  // namespace weft::detail
