#include "runtime/src/scheduler/call_rings.hpp"

#include <system_error>

#include "runtime/src/base/futex.hpp"

namespace weft::detail {

void call_rings::open_for(worker& own) noexcept {
  if (crew_.settings().io_uring == io_uring_use::off || own.turns().index() >= crew_.size()) return;
  if (const long failed = own.events().calls().ring().open()) refusal_.store(failed, relaxed);
  // Release: pairs with settle(), which then sees the refusal.
  if (tried_.fetch_add(1, release) + 1 == crew_.size()) futex_wake_all(&tried_);
}

io_uring_use call_rings::settle() {
  if (crew_.settings().io_uring == io_uring_use::off) return io_uring_use::off;
  for (std::uint32_t seen = 0; (seen = tried_.load(acquire)) != crew_.size();) futex_wait(tried_, seen, never);
  const long refusal = refusal_.load(relaxed);
  if (refusal == 0) {
    for (const dispatcher* each : crew_.members()) each->events().calls().enable();
    return io_uring_use::on;
  }
  if (crew_.settings().io_uring == io_uring_use::automatic) return io_uring_use::off;
  throw std::system_error(
      error_of(refusal), refusal == -ENOPKG ? "weft: WEFT_IO_URING is on, but weft was built without liburing"
                                            : "weft: WEFT_IO_URING is on, but io_uring is refused. It needs Linux 6.1, "
                                              "and neither a seccomp filter nor kernel.io_uring_disabled in the way");
}

}  // namespace weft::detail
