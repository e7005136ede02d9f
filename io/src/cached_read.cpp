#include "io/src/cached_read.hpp"

#include <sys/uio.h>
#include <sys/utsname.h>

#include <string_view>
#include <weft/clock.hpp>

#include "runtime/src/base/gvisor.hpp"
#include "runtime/src/base/system_call.hpp"

namespace weft::detail {
namespace {

// Copying more would keep a worker for a good part of a time slice, and beside that the pool costs little.
constexpr std::size_t largest_cached_read = 256 << 10;

// gVisor ignores the flag. Linux 5.9 and 5.10 may report the end of the file where a page isn't cached.
bool can_trust_nowait() noexcept {
  enum verdict : char { unknown, no, yes };
  static constinit atomic<verdict> known{unknown};
  if (utsname kernel; known.load(relaxed) == unknown && uname(&kernel) == 0) {
    const std::string_view version = kernel.release;
    known.store(version.starts_with("5.9.") || version.starts_with("5.10.") || runs_under_gvisor() ? no : yes, relaxed);
  }
  return known.load(relaxed) == yes;
}

}  // namespace

std::optional<std::size_t> read_if_cached(descriptor_key key, std::span<std::byte> into,
                                          std::uint64_t offset) noexcept {
  // preadv2 takes an offset of -1 for the descriptor's own. In a simulation, the cache must not decide who runs next.
  if (key == 0 || into.size() > largest_cached_read || offset > INT64_MAX || is_time_simulated() || !can_trust_nowait())
    return std::nullopt;
  const descriptor::use held(descriptor::of(key), key);
  if (!held) return std::nullopt;
  std::size_t done = 0;
  while (done < into.size()) {
    const iovec rest{into.data() + done, into.size() - done};
    const long count = system_call(SYS_preadv2, number_of(key), &rest, 1UL, offset + done, 0UL, RWF_NOWAIT);
    if (count < 0) return std::nullopt;
    if (count == 0) break;
    done += static_cast<std::size_t>(count);
  }
  return done;
}

}  // namespace weft::detail
