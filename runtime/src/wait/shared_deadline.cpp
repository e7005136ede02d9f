#include "runtime/src/wait/shared_deadline.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "runtime/src/fiber/fiber.hpp"

namespace weft::detail {

shared_deadline::follower::follower(shared_deadline* leader, fiber* child, shared_deadline* inner) noexcept
    : leader_(leader), child_(child), inner_(inner) {
  if (!leader_) return;
  const std::lock_guard guard(leader_->lock_);
  leader_->followers_.push_back(*this);
}

shared_deadline::follower::~follower() {
  if (!leader_) return;
  const std::lock_guard guard(leader_->lock_);
  leader_->followers_.erase(*this);
}

shared_deadline::shared_deadline(std::shared_ptr<shared_deadline> outer) noexcept
    : made_under_(outer), outer_(skip_frozen(std::move(outer))), following_(outer_.get(), nullptr, this) {}

// Without this, a relay of tasks that each set a deadline and start the next would grow a chain for ever.
std::shared_ptr<shared_deadline> shared_deadline::skip_frozen(std::shared_ptr<shared_deadline> outer) noexcept {
  // Acquire: pairs with freeze(), so the time that is read is the last.
  while (outer && outer->frozen_.load(acquire)) {
    cap_ = std::min({cap_, outer->cap_, outer->when_.load(relaxed)});
    outer = std::shared_ptr(outer->outer_);
  }
  return outer;
}

clock::time_point shared_deadline::earliest() const noexcept {
  clock::time_point earliest = never;
  for (const shared_deadline* level = this; level; level = level->outer_.get())
    earliest = std::min({earliest, level->cap_, level->when_.load(seq_cst)});
  return earliest;
}

void shared_deadline::reset(clock::time_point when, wakeups& woken) noexcept {
  // Sequentially consistent: a child opens its wait and then reads the time, so it sees this store or is poked.
  if (when < when_.exchange(when, seq_cst)) poke_followers(woken);
  for (const auto& each : earlier_) each->reset(when, woken);
}

void shared_deadline::freeze() noexcept {
  frozen_.store(true, release);
  for (const auto& each : std::exchange(earlier_, {})) each->freeze();
}

void shared_deadline::make_room_to_succeed(const shared_deadline& previous) {
  earlier_.reserve(previous.earlier_.size() + 1);
}

void shared_deadline::succeed(std::shared_ptr<shared_deadline> previous) noexcept {
  for (auto& each : std::exchange(previous->earlier_, {}))
    if (each.use_count() > 1) earlier_.push_back(std::move(each));
  if (previous.use_count() > 1) earlier_.push_back(std::move(previous));
}

void shared_deadline::poke_followers(wakeups& woken) noexcept {
  const std::lock_guard guard(lock_);
  followers_.for_each([&](const follower& one) {
    if (one.child_) {
      one.child_->poke(woken);
    } else {
      one.inner_->poke_followers(woken);
    }
  });
}

}  // namespace weft::detail
