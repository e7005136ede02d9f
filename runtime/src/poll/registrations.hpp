#pragma once

#include <cstdint>
#include <mutex>
#include <vector>
#include <weft/detail/spin_lock.hpp>

namespace weft::detail {

class shared_state;
class poller;

/// The epolls that one descriptor is in: nearly always one, and never more than one for each runtime. The
/// descriptor's lock guards it.
///
/// That lock is given up around each epoll_ctl, and the registrations are *unsettled* meanwhile. They already show the
/// epoll that is being added, so a fiber of the same runtime can park at once. Whoever wants to change them, or to
/// close the descriptor or an epoll, waits until they have settled.
class registrations {
 public:
  using held_lock = std::unique_lock<spin_lock>;

  void await_settled(held_lock& guard) const noexcept;
  /// Whether register_near() may be called without waiting for that.
  bool is_usable_by(const poller& here) const noexcept { return !is_unsettled_.load(acquire) || has_one_beside(here); }
  /// Makes sure that an epoll which a fiber on `here` can rely on has the descriptor. Returns zero or minus the error.
  long register_near(poller& here, int fd, std::uint64_t key, bool others_wait, held_lock& guard) noexcept {
    if (current_ != &here) return consider_moving(here, fd, key, others_wait, guard);
    waits_elsewhere_ = 0;
    return 0;
  }

  bool has_one_in(const shared_state& runtime) const noexcept;
  void remove_all(int fd, held_lock guard) noexcept;
  /// For a number that was closed unseen.
  void forget_all() noexcept;
  /// For a runtime that is ending. Returns whether it had the descriptor.
  bool evict(const shared_state& runtime) noexcept;
  /// The same for one epoll that is about to be closed.
  bool evict(poller& closing) noexcept;
  bool spans_runtimes() const noexcept { return !in_other_runtimes_.empty(); }

 private:
  long consider_moving(poller& here, int fd, std::uint64_t key, bool others_wait, held_lock& guard) noexcept;
  bool has_one_beside(const poller& here) const noexcept;

  poller* current_ = nullptr;               // in the runtime that waited last
  std::vector<poller*> in_other_runtimes_;  // in other runtimes, whose fibers must not depend on that one's workers
  std::uint8_t waits_elsewhere_ = 0;        // in a row, on other workers than the one whose epoll it is in
  atomic<bool> is_unsettled_{false};
};

}  // namespace weft::detail
