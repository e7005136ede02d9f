// How a caller gets a lock that it has found taken. It parks only behind a holder that is listed, and otherwise blocks
// for a slice at a time, since that holder may yet wait and be listed.
//
// Nobody stays parked beside a free lock:
// - A listing ends before its holder unlocks, and under the bucket's lock. So the unlock sees whoever saw the listing,
//   and wakes the next.
// - That one keeps trying until it has the lock, parks behind another listed holder, or gives up and wakes the next.
//
// A running fiber may overtake one that was woken, as on threads. But a loop that waits only under the lock would do
// that for ever. So one that has lost is marked overdue, and newcomers queue behind it. The mark spreads to those who
// were waiting by then as they are woken, so it lasts until they have all had the lock. Readers that have lost
// also hold back the writers that are parked.
//
// A rwlock that prefers writers has the opposite rule. Its readers are never overdue, and they park behind a writer
// that wants the lock as they do behind a listed holder. That writer's listing ends before it unlocks or wakes the
// next.
//
// A waiter that gets the lock wakes one more, besides the one that its unlock wakes. So a line of n drains in about
// log2(n) rounds of the run queue.
#pragma once

#include <cerrno>
#include <optional>

#include "io/hook/base/wait_bucket.hpp"

namespace weft::detail {

class lock_contender {
 public:
  /// Returns zero, ETIMEDOUT, or whatever else the lock says.
  int take() {
    int outcome = EBUSY;
    while (outcome == EBUSY) outcome = is_worth_parking() && may_park() ? take_or_park() : block_for_a_slice();
    if (outcome == 0 && has_parked_ && role_ == role::waiter) widen_line();
    overdue_.reset();
    if (outcome != 0 && has_parked_) bucket_.wake_next(lock_);
    return outcome;
  }

 protected:
  lock_contender(wait_bucket& bucket, const void* lock, role kind, bool yields_to_writers = false) noexcept
      : bucket_(bucket), lock_(lock), role_(kind), yields_to_writers_(yields_to_writers) {}
  ~lock_contender() = default;

  // The first two give EBUSY if the lock is taken.
  virtual int try_lock() noexcept = 0;
  virtual int block_for_a_slice() = 0;
  virtual void park(wait_bucket::entry& place) noexcept = 0;
  virtual bool may_park() noexcept = 0;
  virtual bool is_out_of_time() noexcept = 0;
  /// For a lock that it may take twice.
  virtual bool holds_it_already() noexcept = 0;
  virtual bool holder_waits() noexcept {
    return bucket_.has({lock_, role::holder}) || (yields_to_writers_ && bucket_.has({lock_, role::preferred_writer}));
  }
  /// For a waiter that has parked, and now has the lock.
  virtual void widen_line() noexcept { bucket_.wake_oldest(lock_); }

  wait_bucket& bucket_;
  const void* const lock_;

 private:
  bool must_queue() noexcept {
    return !has_parked_ && role_ == role::waiter &&
           (bucket_.has({lock_, role::overdue}) || bucket_.has({lock_, role::overdue_sharer})) && !holds_it_already();
  }
  bool is_worth_parking() noexcept { return holder_waits() || must_queue(); }

  int take_or_park() noexcept {
    wait_bucket::entry place(bucket_, {lock_, role_}, has_parked_);
    const bool is_late = is_out_of_time();
    if (is_late || !must_queue()) {
      if (const int outcome = try_lock(); outcome != EBUSY) return outcome;
      if (is_late) return ETIMEDOUT;
      if (has_parked_ && !overdue_ && !yields_to_writers_)
        overdue_.emplace(bucket_,
                         wait_bucket::key{lock_, role_ == role::sharer ? role::overdue_sharer : role::overdue});
      if (!holder_waits()) return EBUSY;
    }
    park(place);
    has_parked_ = true;
    return EBUSY;
  }

  const role role_;
  const bool yields_to_writers_;
  bool has_parked_ = false;
  std::optional<wait_bucket::entry> overdue_;
};

}  // namespace weft::detail
