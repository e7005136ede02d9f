// A fiber that waits only in hooked calls can never be stolen, so a server's connections would all stay on the worker
// that happened to start them. The last chance to spread them is before they run any of the user's code.
#include "runtime/src/scheduler.hpp"
#include "runtime/src/worker.hpp"

namespace weft::detail {

// Each such wait pays for one hand-over to each peer. So tied fibers that lie idle cost other spawns nothing.
worker::tie::tie(worker& to) noexcept : to_(to) {
  to.tied_.add();
  to.handovers_left_ = to.pool_.size() - 1;
}

void worker::start_elsewhere_if_crowded(fiber& self) noexcept {
  constexpr std::uint64_t slack = 1;
  worker& peer = pool_[(index_ + handovers_left_--) % pool_.size()];
  if (tied_.get() <= peer.tied_.get() + slack) return;
  peer.handed_.push(self);
  peer.call_to_inbox();
  suspend(self);
}

}  // namespace weft::detail
