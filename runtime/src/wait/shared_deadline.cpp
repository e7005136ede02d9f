#include "runtime/src/wait/shared_deadline.hpp"

#include <algorithm>
#include <mutex>
#include <utility>
#include <weft/detail/dormant_job.hpp>

#include "runtime/src/fiber/fiber.hpp"

namespace weft::detail {

shared_deadline::follower::follower(shared_deadline* leader, runnable& child) noexcept
    : leader_(leader), child_(child) {
  if (!leader_) return;
  const std::lock_guard guard(leader_->followers_lock_);
  leader_->followers_.push_back(*this);
}

shared_deadline::follower::~follower() {
  if (!leader_) return;
  const std::lock_guard guard(leader_->followers_lock_);
  leader_->followers_.erase(*this);
}

shared_deadline::shared_deadline(const std::shared_ptr<shared_deadline>& outer)
    : tree_lock_(outer ? outer->tree_lock_ : std::make_shared<spin_lock>()), outer_(outer), made_under_(outer) {
  if (!outer) return;
  std::shared_ptr<shared_deadline> dropped;
  const std::lock_guard guard(*tree_lock_);
  earliest_.store(outer->earliest(), relaxed);
  has_estimate_.store(outer->has_estimate_.load(relaxed), relaxed);
  outer->inner_.push_back(*this);
  dropped = outer->step_out_if_mere_link();
}

// The outer one may die with it, but no further one: that has a `deadline`, or another inner node.
shared_deadline::~shared_deadline() {
  std::shared_ptr<shared_deadline> dropped;
  const std::lock_guard guard(*tree_lock_);
  if (!outer_) return;
  outer_->inner_.erase(*this);
  dropped = outer_->step_out_if_mere_link();
}

std::shared_ptr<shared_deadline> shared_deadline::step_out_if_mere_link() noexcept {
  if (!is_frozen() || inner_.empty() || inner_.front() != inner_.back()) return nullptr;
  shared_deadline& only = *inner_.pop_front();
  for (const due_time& each : {own_, due_time{cap_}, estimated_cap_}) only.cap_at(each);
  if (outer_) outer_->inner_.push_back(only);
  return std::exchange(only.outer_, outer_);
}

void shared_deadline::cap_at(due_time time) noexcept {
  if (!time.asked) {
    cap_ = std::min(cap_, time.when);
  } else if (time.asked.put_off(time.when) < estimated_cap_.asked.put_off(estimated_cap_.when)) {
    estimated_cap_ = time;
  }
}

std::shared_ptr<shared_deadline> shared_deadline::live_outer() const noexcept {
  const std::lock_guard guard(*tree_lock_);
  const shared_deadline* node = this;
  while (node->outer_ && node->outer_->is_frozen()) node = node->outer_.get();
  return node->outer_;
}

// Returns whether it has changed.
bool shared_deadline::update(wakeups& woken) noexcept {
  const bool has_estimate = own_.asked || estimated_cap_.asked || (outer_ && outer_->has_estimate_.load(relaxed));
  const bool had_estimate = has_estimate_.exchange(has_estimate, relaxed);
  const clock::time_point now_due =
      std::min({own_.when, cap_, estimated_cap_.when, outer_ ? outer_->earliest() : never});
  // Sequentially consistent: a child opens its wait and then reads the time, so it sees this store or is woken to
  // recheck.
  const clock::time_point before = earliest_.exchange(now_due, seq_cst);
  if (now_due < before) {
    const std::lock_guard guard(followers_lock_);
    followers_.for_each([&](const follower& one) {
      one.child_.started ? static_cast<fiber&>(one.child_).wake_to_recheck(woken)
                         : static_cast<dormant_job&>(one.child_).wake(woken);
    });
  }
  return now_due != before || has_estimate != had_estimate;
}

// Depth first, through all that change.
void shared_deadline::update_subtree(wakeups& woken) noexcept {
  for (shared_deadline* node = this;;) {
    if (node->update(woken) && !node->inner_.empty()) {
      node = node->inner_.front();
      continue;
    }
    while (node != this && !node->hook.next) node = node->outer_.get();
    if (node == this) return;
    node = node->hook.next;
  }
}

void shared_deadline::ask_other_clocks() noexcept {
  if (!has_estimate_.load(relaxed)) return;
  wakeups nobody;  // no time moves closer
  const std::lock_guard guard(*tree_lock_);
  for (shared_deadline* node = this; node; node = node->outer_.get()) {
    for (due_time* each : {&node->own_, &node->estimated_cap_}) each->when = each->asked.put_off(each->when);
    node->update_subtree(nobody);
  }
}

void shared_deadline::reset_alone(due_time time, wakeups& woken) noexcept {
  const std::lock_guard guard(*tree_lock_);
  own_ = time;
  update_subtree(woken);
}

void shared_deadline::reset(due_time time, wakeups& woken) noexcept {
  reset_alone(time, woken);
  for (const auto& each : earlier_) each->reset_alone(time, woken);
}

void shared_deadline::freeze_alone() noexcept {
  std::shared_ptr<shared_deadline> dropped;
  const std::lock_guard guard(*tree_lock_);
  is_frozen_.store(true, relaxed);
  dropped = step_out_if_mere_link();
}

void shared_deadline::freeze() noexcept {
  freeze_alone();
  for (const auto& each : std::exchange(earlier_, {})) each->freeze_alone();
}

void shared_deadline::make_room_to_succeed(const shared_deadline& previous) {
  earlier_.reserve(previous.earlier_.size() + 1);
}

void shared_deadline::succeed(std::shared_ptr<shared_deadline> previous) noexcept {
  for (auto& each : std::exchange(previous->earlier_, {}))
    if (each.use_count() > 1) earlier_.push_back(std::move(each));
  if (previous.use_count() > 1) earlier_.push_back(std::move(previous));
}

}  // namespace weft::detail
