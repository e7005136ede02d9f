#include "runtime/src/scheduler/rescue.hpp"

#include <utility>

#include "runtime/src/poll/poller.hpp"

namespace weft::detail {

void rescue::check(dispatcher& peer, clock::time_point now, wakeups& woken) noexcept {
  if (&peer == &own_ || !progress_.is_stuck(peer, now)) return;
  // Its turns have become long, and it doesn't know yet.
  peer.chores().make_due();

  const std::size_t woken_before = woken.size();
  peer.fire_timers(now, woken);
  peer.events().poll_for_owner(woken);
  ready_queue& ready = own_.ready();
  const runnable_list handed_over = peer.take_handed_over();
  ready.push_all(handed_over);
  std::size_t taken = handed_over.size();
  while (taken < ring_size) {
    const std::size_t more = ready.steal_run_next(peer.ready()) + ready.steal_queued(peer.ready());
    if (more == 0) break;
    taken += more;
  }
  if (taken > 0 || woken.size() > woken_before) rescues_.add();
}

void rescue::check_next_peer(clock::time_point now, wakeups& woken) noexcept {
  const crew& peers = own_.crew();
  next_peer_ = (next_peer_ + 1) % peers.size();
  if (next_peer_ == own_.index()) next_peer_ = (next_peer_ + 1) % peers.size();
  check(peers[next_peer_], now, woken);
}

bool rescue::check_all_peers(clock::time_point now, wakeups& woken) noexcept {
  std::uint64_t turns = 0;
  for (dispatcher* peer : own_.crew().members()) {
    check(*peer, now, woken);
    turns += peer->turns();
  }
  return std::exchange(turns_of_all_, turns) != turns;
}

}  // namespace weft::detail
