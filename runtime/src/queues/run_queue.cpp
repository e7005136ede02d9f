#include "runtime/src/queues/run_queue.hpp"

#include <algorithm>

namespace weft::detail {

void run_queue::push_spawned(runnable& job, std::uint64_t turn) noexcept {
  if (std::exchange(spawning_turn_, turn) != turn) spawned_ = stacked_ = 0;
  const std::size_t nth = spawned_++;
  if (nth < tuning::widest_fork && job.priority == running_ && children_.push(job, stacked_)) return void(++stacked_);
  if (nth == tuning::widest_fork) release_children(turn);
  level_for(job).push_spawned(job, nth);
}

void run_queue::release_top_jobs(std::size_t most) noexcept {
  stacked_ = 0;
  if (children_.empty()) return;
  runnable_list released = children_.take_top_jobs(most);
  has_moved_fibers_ = has_moved_fibers_ || !released.empty();
  for (std::size_t nth = 0; runnable* job = released.pop(); ++nth) level_for(*job).push_spawned(*job, nth);
}

void run_queue::tick(bool has_given_turns, bool is_one_coming) noexcept {
  is_mixed_ = is_mixed_ || !others_are_empty();  // another thread may have added some
  if (!has_given_turns || !has_run_next()) return;
  // After the third split, the age goes round between that one and twice that.
  constexpr std::uint32_t first = tuning::tree_split_factor, second = first * first, third = second * first;
  const std::uint32_t age = children_.empty() ? 0 : children_.age() + 1U;
  children_.set_age(static_cast<std::uint16_t>(age == 2 * third ? third : age));
  if (age == first || age == second || children_.age() == third) {
    push_if_any(take_next());
    while (runnable* branch = children_.take_newest()) {
      branch->tree_age = children_.age();
      push(*branch);
    }
    has_moved_fibers_ = true;
  } else if (is_one_coming || !running_level().empty()) {
    suspend_slice();
  }
}

void run_queue::suspend_slice() noexcept {
  has_moved_fibers_ = has_moved_fibers_ || !children_.empty();
  stacked_ = 0;
  push_if_any(children_.suspend(take_next()));
}

void run_queue::resume_tree(runnable& top) noexcept {
  if (top.rest_of_tree) has_moved_fibers_ = true;
  children_.resume(top);
}

void run_queue::set_running_priority(std::size_t priority) noexcept {
  if (priority == running_) return;
  suspend_slice();
  running_ = static_cast<std::uint8_t>(priority);
  is_mixed_ = true;
}

// Null if nothing is left of the tree.
runnable* run_queue::pop_in_tree() noexcept {
  ++handoffs_;
  for (;;) {
    runnable* item = take_next();
    if (!item) item = children_.take_newest();
    if (!item || !item->started || children_.empty()) return item;
    // A node of a tree is resumed once or twice for each child. A fiber that goes on for longer is a loop, which must
    // not keep the rest of the tree waiting under it.
    if (auto& turns = static_cast<resumable*>(item)->turns_in_tree; turns < 2 * tuning::widest_fork)
      return ++turns, item;
    push(*item);
    has_moved_fibers_ = true;
  }
}

runnable* run_queue::pop_by_priority() noexcept {
  if (!is_mixed_ && others_are_empty()) return nullptr;
  // A thief may empty the chosen level first.
  for (is_mixed_ = true;;) {
    std::array<bool, priority_count> ready{};
    for (std::size_t each = 0; each < priority_count; ++each) ready[each] = !levels_[each].empty();
    ready[running_] = ready[running_] || has_run_next();
    const std::size_t chosen = shares_.next(running_, ready, clock::now());
    set_running_priority(chosen == time_shares::none ? normal_priority : chosen);
    if (chosen == time_shares::none || (chosen == normal_priority && shares_.is_even() && others_are_empty())) {
      shares_.reset();
      is_mixed_ = false;
      return pop_from(levels_[normal_priority]);
    }
    if (runnable* item = pop_from(levels_[chosen])) return item;
  }
}

std::size_t run_queue::steal_queued(remote victim) noexcept {
  for (std::size_t priority = 0; priority < priority_count; ++priority)
    for (fifo_queue priority_level::* kind : {&priority_level::started, &priority_level::jobs}) {
      fifo_queue& from = victim.queue_.levels_[priority].*kind;
      if (const std::size_t count = from.empty() ? 0 : (levels_[priority].*kind).steal_from(from)) return count;
    }
  child_stack& tree = victim.queue_.children_;
  return tree.has_surplus() ? push_if_any(tree.take_oldest()) : 0;
}

std::size_t run_queue::steal_run_next(remote victim) noexcept {
  const std::size_t woken = push_if_any(victim.queue_.take_next());
  return woken + push_if_any(victim.queue_.children_.take_oldest());
}

std::size_t run_queue::steal_missing_priorities(remote victim) noexcept {
  if (!is_mixed_ && victim.queue_.others_are_empty()) return 0;
  std::size_t count = 0;
  for (std::size_t priority = 0; priority < priority_count; ++priority) {
    priority_level &own = levels_[priority], &from = victim.queue_.levels_[priority];
    // A lone fiber of a lower priority would only go back and forth.
    const bool is_lone = from.started.size() + from.jobs.size() == 1;
    if (priority == running_ || !own.empty() || !from.has_stealable() || (is_lone && priority > running_)) continue;
    count += from.started.empty() ? own.jobs.steal_from(from.jobs) : own.started.steal_from(from.started);
  }
  return count;
}

std::size_t run_queue::steal_from_stuck(remote victim, std::size_t priorities, std::size_t most,
                                        std::size_t longest) noexcept {
  std::size_t count = 0;
  for (std::size_t priority = 0; priority < priorities; ++priority)
    for (fifo_queue priority_level::* kind : {&priority_level::started, &priority_level::jobs}) {
      fifo_queue &own = levels_[priority].*kind, &from = victim.queue_.levels_[priority].*kind;
      if (!from.empty() && own.size() < longest) count += own.steal_from(from, std::min(most, longest - own.size()));
    }
  return count;
}

std::size_t run_queue::remote::size() const noexcept {
  std::size_t sum = (queue_.next_.load(relaxed) ? 1 : 0) + queue_.children_.size();
  for (const priority_level& each : queue_.levels_) sum += each.started.size() + each.jobs.size() + each.inbox.size();
  return sum;
}

bool run_queue::remote::has_surplus() const noexcept {
  return queue_.children_.has_surplus() || std::ranges::any_of(queue_.levels_, &priority_level::has_stealable);
}

bool run_queue::remote::has_inbox_items() const noexcept {
  return !std::ranges::all_of(queue_.levels_, &locked_queue::empty, &priority_level::inbox);
}

runnable_list run_queue::remote::take_from_inboxes(bool (*is_wanted)(const runnable&)) const noexcept {
  runnable_list taken;
  for (priority_level& each : queue_.levels_) taken.append(each.inbox.take_if(is_wanted));
  return taken;
}

runnable_list run_queue::remote::take_reserved(bool (*may_move)(const runnable&)) const noexcept {
  runnable_list taken;
  if (queue_.inbox_has_movable_.load(relaxed) && queue_.inbox_has_movable_.exchange(false, acquire))
    taken = take_from_inboxes(may_move);
  // These two stay apart, because the owner may go on to another priority between them.
  for (runnable* item : {queue_.take_next(), queue_.children_.suspend(nullptr)})
    if (item) taken.push(*item);
  return taken;
}

}  // namespace weft::detail
