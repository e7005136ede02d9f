// Repeats a read or a write until all of a buffer is done.
#pragma once

#include <cstddef>
#include <span>
#include <weft/buffer.hpp>
#include <weft/result.hpp>

namespace weft::detail {

/// The end of the stream is errc::closed before the first byte, and errc::truncated after it.
template <class Byte>
[[gnu::always_inline]] inline result<void> transfer_whole(std::span<Byte> whole, auto transfer_some) {
  std::span<Byte> rest = whole;
  do {
    const result<std::size_t> count = transfer_some(rest);
    if (!count) return count.error() == errc::closed && rest.size() < whole.size() ? errc::truncated : count.error();
    rest = rest.subspan(*count);
  } while (!rest.empty());
  return {};
}

/// `write_some` takes the pieces that are left, and how much of the first is done.
[[gnu::always_inline]] inline result<void> transfer_pieces(std::span<const const_buffer> pieces, auto write_some) {
  std::size_t done = 0;
  do {
    const result<std::size_t> count = write_some(pieces, done);
    if (!count) return count.error();
    for (done += *count; !pieces.empty() && done >= pieces.front().size(); pieces = pieces.subspan(1))
      done -= pieces.front().size();
  } while (!pieces.empty());
  return {};
}

}  // namespace weft::detail
