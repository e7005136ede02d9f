// A fiber that spins, or sits in a system call, holds up its worker's queue, timers and sockets. Another worker takes
// them over. Nothing can signal that a worker has stopped moving, so this alone relies on a timeout.
#include "runtime/src/scheduler.hpp"
#include "runtime/src/worker.hpp"

namespace weft::detail {

// Observers share these notes without a lock. A race between two costs an early or a late rescue, and both are safe.
bool worker::is_stuck(clock::time_point now) noexcept {
  const std::uint64_t turns = pace_.turns();
  if (turns != seen_turns_.load(relaxed) || asleep_.load(relaxed)) {
    seen_turns_.store(turns, relaxed);
    seen_at_.store(now, relaxed);
    return false;
  }
  return now - seen_at_.load(relaxed) >= watch_period;
}

void worker::check_on(worker& peer, clock::time_point now, wakeups& woken) noexcept {
  if (&peer == this || !peer.is_stuck(now)) return;
  // Its turns have become long, and it doesn't know yet.
  peer.pace_.nudge();

  const std::size_t woken_before = woken.size();
  peer.fire_timers(now, woken);
  peer.poller_.poll_for_owner(woken);
  const runnable_list handed = peer.handed_.take(SIZE_MAX);
  ready_.push_all(handed);
  std::size_t taken = handed.size();
  while (taken < ring_size) {
    const std::size_t more = ready_.steal_imminent(peer.ready_) + ready_.steal_queued(peer.ready_);
    if (more == 0) break;
    taken += more;
  }
  if (taken > 0 || woken.size() > woken_before) rescues_.add();
}

void worker::check_next_peer(clock::time_point now, wakeups& woken) noexcept {
  next_peer_ = (next_peer_ + 1) % pool_.size();
  if (next_peer_ == index_) next_peer_ = (next_peer_ + 1) % pool_.size();
  check_on(pool_[next_peer_], now, woken);
}

// Returns whether any fiber has had a turn since the last time. The watch goes on through short lulls, because
// starting it again costs a system call on the way to a fiber.
bool worker::check_all_peers(clock::time_point now, wakeups& woken) noexcept {
  std::uint64_t turns = 0;
  for (std::size_t index = 0; index < pool_.size(); ++index) {
    check_on(pool_[index], now, woken);
    turns += pool_[index].pace_.turns();
  }
  return std::exchange(turns_of_all_, turns) != turns;
}

}  // namespace weft::detail
