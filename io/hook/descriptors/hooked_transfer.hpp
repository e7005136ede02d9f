// The retry-and-park loop under every hooked read and write.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <optional>
#include <span>

#include "io/hook/descriptors/hooked_call.hpp"
#include "runtime/src/poll/descriptor.hpp"

namespace weft::detail {

/// Whether calls on `fd` wait. It is asked anew each time, because the number may have been closed and reused.
bool is_blocking(int fd) noexcept;

/// Makes one blocking call out of attempts that don't block. A write goes on until all is written, and so does a read
/// with MSG_WAITALL. Another read goes on to the socket's SO_RCVLOWAT. Whatever ends it after some bytes have moved, it
/// gives their count.
class hooked_transfer {
 public:
  /// `flags` are those of recv and send.
  hooked_transfer(call_site site, held_file& file, direction way, std::span<const iovec> pieces, int flags) noexcept
      : call_(site, pieces, way == direction::in), file_(file), way_(way), flags_(flags), pieces_(pieces) {}

  /// `attempt(rest, flags)` returns as libc does.
  ssize_t run(auto attempt) {
    if (way_ == direction::in) await_expected_reply();
    while (goes_on_after(outcome_of(attempt(rest(), next_flags())))) continue;
    return finish();
  }

  call_site site() const noexcept { return call_.site(); }
  bool has_begun() const noexcept { return done_ > 0; }
  /// For an attempt whose outcome is the call's, however few bytes it moves.
  void end_here() noexcept { is_last_ = true; }
  /// The same, for a descriptor on which no call waits, such as a regular file.
  void end_without_yielding() noexcept { is_last_ = true, may_yield_ = false; }

 private:
  void await_expected_reply() noexcept;
  void leave_hint() const noexcept;
  std::span<const iovec> rest() noexcept;
  int next_flags() const noexcept;
  bool goes_on_after(long outcome) noexcept;
  std::size_t least_wanted() const noexcept;
  bool wants_more_after(std::size_t count) noexcept;
  bool peek_wants_more() noexcept;
  bool awaits_retry(clock::time_point until) noexcept;
  bool is_broken() const noexcept;
  ssize_t finish() noexcept;

  hooked_call call_;
  held_file& file_;
  direction way_;
  int flags_;
  std::span<const iovec> pieces_;  // those that aren't done
  std::size_t offset_ = 0;         // into the first of them
  iovec rest_of_first_{};
  std::size_t done_ = 0;
  long failure_ = 0;
  std::optional<clock::time_point> until_;  // set once the descriptor is known to block
  bool has_waited_ = false;
  bool is_shut_ = false;
  bool is_last_ = false;
  bool may_yield_ = true;
};

/// write on a fiber, for the hooks that are made of it.
ssize_t write_held(call_site site, held_file& file, const void* buffer, std::size_t size);

inline msghdr message_of(std::span<const iovec> pieces, msghdr rest = {}) noexcept {
  rest.msg_iov = const_cast<iovec*>(pieces.data());
  rest.msg_iovlen = pieces.size();
  return rest;
}

}  // namespace weft::detail
