#include "runtime/src/scheduler/stack_trimmer.hpp"

#include <sys/mman.h>

#include "runtime/src/base/system_call.hpp"
#include "runtime/src/scheduler/look_period.hpp"

namespace weft::detail {
namespace {

// A fiber is trimmed by the second pass that finds it parked. Beside that time, touching the pages again costs little.
constexpr clock::duration time_between_passes = std::chrono::milliseconds(900);

// The watcher must still look on time, and the kernel wakes a thread late if it uses all its share.
constexpr clock::duration longest_stint = look_period::shortest / 2;

}  // namespace

bool stack_trimmer::has_work() const noexcept {
  return shared_.crew.settings().trim_stacks && (pass_.has_marked_any || shared_.crew.turns() != turns_at_last_pass_);
}

clock::time_point stack_trimmer::next_work() const noexcept {
  if (pass_.visits_left != 0) return clock::now() + look_period::shortest - longest_stint;
  return has_work() ? next_pass_ : never;
}

void stack_trimmer::work(clock::time_point now) noexcept {
  fiber_allocator& fibers = shared_.crew.fibers();
  if (pass_.visits_left == 0) {
    if (now < next_pass_ || !has_work()) return;
    next_pass_ = now + time_between_passes;
    // A turn that is under way may end in a wait after the pass has been there, and so asks for another.
    turns_at_last_pass_ = shared_.crew.turns() - (shared_.crew.any_awake() ? 1 : 0);
    pass_ = fibers.begin_trim_pass();
  }
  while (pass_.visits_left != 0 && clock::now() < now + longest_stint)
    if (fiber* parked = fibers.hold_next_to_trim(pass_)) trim(*parked);
}

// The kernel refuses after mlockall, and the pages then stay, as the program has asked.
void stack_trimmer::trim(fiber& parked) const noexcept {
  shared_.observer->stack_will_be_trimmed(parked);
  const stack& memory = parked.machine.memory;
  const std::byte* in_use = parked.machine.saved_stack_pointer() - context::saved_frame_size();
  // It may be on a stack that a library has made.
  if (in_use > memory.bottom && in_use < memory.top) {
    const std::size_t unused = static_cast<std::size_t>(in_use - memory.bottom) / page_size() * page_size();
    system_call(SYS_madvise, memory.bottom, unused, MADV_DONTNEED);
  }
  parked.trim.let_go(true);
}

}  // namespace weft::detail
