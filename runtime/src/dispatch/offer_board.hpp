// Which workers may have work to steal, a bit for each. So a searcher reads this and a few peers, and not every peer.
//
// A bit may be set in vain. It is never missing for work that has been offered, because both sides write, fence, and
// then read what the other wrote:
//
//   the owner                               a searcher that found nothing there
//     queues work, and fences                 clears the bit, and fences
//     sets the bit if it is clear             looks again, and sets it if there is work after all
#pragma once

#include <cstddef>

#include "runtime/src/dispatch/worker_set.hpp"

namespace weft::detail {

class offer_board : private worker_set {
 public:
  using worker_set::any_of;
  using worker_set::has;
  using worker_set::worker_set;

  // Its release pairs with the fence of whoever withdraws it, who then sees the work.
  void post(std::size_t worker) noexcept { add(worker); }
  void withdraw(std::size_t worker) noexcept { remove(worker); }
};

}  // namespace weft::detail
