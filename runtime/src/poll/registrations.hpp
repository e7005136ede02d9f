#pragma once

#include <cstdint>
#include <vector>

namespace weft::detail {

class crew;
class poller;

/// The epolls that one descriptor is in: nearly always one, and never more than one for each runtime. The
/// descriptor's lock guards it.
class registrations {
 public:
  /// Makes sure that an epoll which a fiber on `here` can rely on has the descriptor. Returns zero or minus the error.
  long register_near(poller& here, int fd, std::uint64_t key, bool others_wait) noexcept {
    if (current_ != &here) return consider_moving(here, fd, key, others_wait);
    waits_elsewhere_ = 0;
    return 0;
  }

  bool has_one_in(const crew& runtime) const noexcept;
  void remove_all(int fd) noexcept;
  /// For a number that was closed unseen.
  void forget_all() noexcept;
  /// For a runtime that is ending. Returns whether it had the descriptor.
  bool evict(const crew& runtime) noexcept;
  /// The same for one epoll that is about to be closed.
  bool evict(poller& closing) noexcept;
  bool spans_runtimes() const noexcept { return !in_other_runtimes_.empty(); }

 private:
  long consider_moving(poller& here, int fd, std::uint64_t key, bool others_wait) noexcept;

  poller* current_ = nullptr;               // in the runtime that waited last
  std::vector<poller*> in_other_runtimes_;  // in other runtimes, whose fibers must not depend on that one's workers
  std::uint8_t waits_elsewhere_ = 0;        // in a row, on other workers than the one whose epoll it is in
};

}  // namespace weft::detail
