#include "runtime/src/queues/ready_queue.hpp"

#include <algorithm>

namespace weft::detail {
namespace {

// A node of a tree is resumed once for each child. A fiber that goes on for much longer is a loop, which must not keep
// the rest of the tree waiting under it.
constexpr std::uint8_t most_turns_in_a_tree = 128;
constexpr std::uint8_t turns_in_a_slice = 32;

// The oldest part of a tree must not wait for ever, but each split keeps a branch's worth of stacks more alive. So a
// tree splits after 4, 64 and 1,024 slices, and then after each so many.
constexpr std::uint16_t slices_between_late_splits = 16'384;

// As many as a worker can run between two rounds of its chores.
constexpr std::size_t most_from_outside = 64;

}  // namespace

bool ready_queue::has_surplus() const noexcept {
  if (normal_lane().has_movable() || tree_.has_surplus()) return true;
  return is_mixed() && std::ranges::any_of(lanes_, &lane::has_movable);
}

std::size_t ready_queue::pinned_size() const noexcept {
  std::size_t sum = 0;
  for (const lane& each : lanes_) sum += each.pinned_size();
  return sum;
}

std::size_t ready_queue::rough_size() const noexcept {
  std::size_t sum = (next_.empty() ? 0 : 1) + tree_.size() + pinned_size();
  for (const lane& each : lanes_) sum += each.movable_size();
  return sum;
}

void ready_queue::push_spawned(runnable& job, std::uint64_t turn) noexcept {
  const bool begins_fork = spawning_turn_ != turn;
  spawning_turn_ = turn;
  spawned_ = begins_fork ? 1 : spawned_ + 1;
  if (spawned_ == widest_fork + 1) release_fork();
  if (spawned_ <= widest_fork && job.priority == running_ && tree_.push_child(job, begins_fork)) return;
  lane& own = lane_for(job.priority);
  own.open(queue_kind::jobs).push(job);
  own.count_spawns(1);
}

void ready_queue::release_fork() noexcept {
  if (!tree_.empty()) queue_jobs(tree_.take_open_fork());
}

void ready_queue::queue_jobs(runnable_list jobs) noexcept {
  if (jobs.empty()) return;
  has_moved_fibers_ = true;
  lane& own = lane_for(running_);
  own.count_spawns(jobs.size());
  own.open(queue_kind::jobs).push_all(jobs);
}

bool ready_queue::has_made_a_batch(std::uint64_t turn) const noexcept {
  return spawning_turn_ == turn && spawned_ > lane::longest_run_of_jobs;
}

void ready_queue::push_to(queue_kind kind, resumable& self, bool is_pinned) noexcept {
  turn_queue& queue = lane_for(self.priority).open(kind);
  is_pinned ? queue.push_pinned(self) : queue.push(self);
}

void ready_queue::push_yielded(resumable& self, bool is_pinned, std::uint64_t turn) noexcept {
  // The jobs of earlier turns have a parent waiting, and may be older than a batch.
  if (!tree_.empty()) lanes_[running_].has_batch() ? release_children(turn) : queue_jobs(tree_.take_newest_jobs());
  const lane& own = lanes_[self.priority];
  const bool waits_for_jobs = own.has_jobs() && (!own.has_batch() || has_made_a_batch(turn));
  push_to(waits_for_jobs ? queue_kind::jobs : queue_kind::started, self, is_pinned);
}

void ready_queue::push_preempted(resumable& self, bool is_pinned, std::uint64_t turn) noexcept {
  release_children(turn);
  lanes_[self.priority].let_a_job_go_next();
  // A fiber that adds batch to batch waits behind its jobs, or it would make them faster than they can start.
  const bool made_one = has_made_a_batch(turn);
  if (std::exchange(self.was_preempted_after_batch, made_one) && made_one &&
      lanes_[self.priority].of(queue_kind::jobs).movable_size() > spawned_)
    return push_to(queue_kind::jobs, self, is_pinned);
  if (is_pinned || tree_.empty() || self.turns_in_tree >= most_turns_in_a_tree)
    return push_to(queue_kind::started, self, is_pinned);
  self.turns_in_tree += turns_in_a_slice;
  const runnable_list oldest = age_tree();
  queue_slice(&self);
  queue_split_off(oldest);
}

void ready_queue::end_slice() noexcept {
  if (!has_run_next()) return;
  const runnable_list oldest = age_tree();
  if (!oldest.empty() || !lanes_[running_].empty()) queue_slice(take_next());
  queue_split_off(oldest);
}

// Returns what is to be split off.
runnable_list ready_queue::age_tree() noexcept {
  if (tree_.empty()) {
    tree_.set_age(0);
    return {};
  }
  const auto age = static_cast<std::uint16_t>(tree_.age() + 1);
  tree_.set_age(age == 2 * slices_between_late_splits ? slices_between_late_splits : age);
  const bool splits = age == 4 || age == 64 || age == 1024 || age % slices_between_late_splits == 0;
  return splits ? tree_.take_oldest_few() : runnable_list();
}

void ready_queue::queue_split_off(runnable_list oldest) noexcept {
  if (oldest.empty()) return;
  has_moved_fibers_ = true;
  lane& own = lane_for(running_);
  // A split is meant to bring them forward, and behind a batch they would wait for longer than in the tree.
  own.open(oldest.front()->started || own.has_batch() ? queue_kind::started : queue_kind::jobs).push_all(oldest);
}

void ready_queue::queue_slice(runnable* top) noexcept {
  if (!tree_.empty()) {
    top = tree_.pack(top);
    has_moved_fibers_ = true;
  }
  push_if_any(top);
}

void ready_queue::resume_tree(runnable& top) noexcept {
  if (top.rest_of_tree) has_moved_fibers_ = true;
  tree_.unpack(top);
}

void ready_queue::set_running_priority(std::size_t priority) noexcept {
  if (priority == running_) return;
  queue_slice(take_next());
  running_ = static_cast<std::uint8_t>(priority);
  is_mixed_.store(true, relaxed);
}

// Null if nothing is left of the tree.
runnable* ready_queue::pop_in_tree() noexcept {
  ++streak_;
  for (;;) {
    runnable* item = take_next();
    if (!item) item = tree_.take_newest();
    if (!item || !item->started || tree_.empty()) return item;
    auto& resumed = static_cast<resumable&>(*item);
    if (resumed.turns_in_tree < most_turns_in_a_tree) {
      ++resumed.turns_in_tree;
      return item;
    }
    push(resumed);
    has_moved_fibers_ = true;
  }
}

runnable* ready_queue::pop_by_priority() noexcept {
  // A thief may empty the chosen lane first.
  for (;;) {
    std::array<bool, priority_count> ready{};
    for (std::size_t each = 0; each < priority_count; ++each) ready[each] = !lanes_[each].empty();
    ready[running_] = ready[running_] || has_run_next();
    const std::size_t chosen = shares_.next(running_, ready, clock::now());
    set_running_priority(chosen == time_shares::none ? normal_priority : chosen);
    if (chosen == time_shares::none || (chosen == normal_priority && shares_.is_even() && others_empty())) {
      shares_.reset();
      is_mixed_.store(false, relaxed);
      return pop_from(lanes_[normal_priority]);
    }
    if (runnable* item = pop_from(lanes_[chosen])) return item;
  }
}

std::size_t ready_queue::take_from(shared_queue& shared, std::size_t workers) noexcept {
  std::size_t count = 0;
  for (std::size_t priority = 0; priority < priority_count; ++priority)
    for (const queue_kind kind : queue_kinds) {
      locked_queue& from = shared.of(priority, kind);
      // A backlog here gets a chance to shrink, because it is slow to go through a list twice.
      const bool has_backlog = kind == queue_kind::jobs && lanes_[priority].of(kind).movable_size() > most_from_outside;
      const runnable_list taken =
          from.take(std::min(from.size() / workers + 1, most_from_outside / (has_backlog ? 2 : 1)));
      if (!taken.empty()) lane_for(priority).open(kind).push_from_shared(taken);
      count += taken.size();
    }
  return count;
}

bool ready_queue::move_all_to(shared_queue& shared) noexcept {
  bool any = false;
  for (std::size_t priority = 0; priority < priority_count; ++priority) {
    any = lanes_[priority].move_continued_to(shared.of(priority, queue_kind::started)) || any;
    for (const queue_kind kind : queue_kinds)
      any = lanes_[priority].of(kind).move_all_to(shared.of(priority, kind)) || any;
  }
  // These two stay apart, because the owner may go on to another priority between them.
  for (runnable* item : {next_.empty() ? nullptr : next_.take(), tree_.empty() ? nullptr : tree_.pack(nullptr)}) {
    any = any || item;
    if (item) shared.of(item->priority, queue_kind::started).push(*item);
  }
  return any;
}

std::size_t ready_queue::steal_queued(ready_queue& victim) noexcept {
  for (std::size_t priority = 0; priority < priority_count; ++priority) {
    if (priority != normal_priority && !victim.is_mixed()) continue;
    lane& from = victim.lanes_[priority];
    if (const std::size_t count = from.has_movable() ? lane_for(priority).steal_from(from) : 0) return count;
  }
  return victim.tree_.has_surplus() ? push_if_any(victim.tree_.take_oldest()) : 0;
}

std::size_t ready_queue::steal_run_next(ready_queue& victim) noexcept {
  const std::size_t woken = push_if_any(victim.next_.empty() ? nullptr : victim.next_.take());
  return woken + push_if_any(victim.tree_.empty() ? nullptr : victim.tree_.take_oldest());
}

std::size_t ready_queue::steal_missing_priorities(ready_queue& victim) noexcept {
  if (!is_mixed() && !victim.is_mixed()) return 0;
  std::size_t count = 0;
  for (std::size_t priority = 0; priority < priority_count; ++priority) {
    if (priority == running_ || !lanes_[priority].empty()) continue;
    // A lone fiber of a lower priority would only go back and forth.
    const std::size_t enough = priority < running_ ? 1 : 2;
    lane& from = victim.lanes_[priority];
    if (from.movable_size() >= enough) count += lane_for(priority).steal_from(from);
  }
  return count;
}

std::size_t ready_queue::push_if_any(runnable* item) noexcept {
  if (item) push(*item);
  return item ? 1 : 0;
}

}  // namespace weft::detail
