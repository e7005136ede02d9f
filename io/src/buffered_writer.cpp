#include <weft/buffered_writer.hpp>

#include "runtime/src/wait/waiter.hpp"

namespace weft {

using namespace detail;

result<void> buffered_writer::write_through(std::string_view& rest) {
  while (!rest.empty()) {
    const result<std::size_t> count = write_stream_(stream_, rest);
    if (!count) return count.error();
    if (*count == 0) return errc::closed;
    rest.remove_prefix(*count);
  }
  return {};
}

result<void> buffered_writer::write_buffered() {
  std::string_view rest = buffered();
  const result<void> written = write_through(rest);
  begin_ = storage_.size() - rest.size();
  if (!written) return written;
  begin_ = 0;
  storage_.clear();
  // The rest of one large write doesn't cost its memory for the life of the connection.
  if (storage_.capacity() / 2 > capacity_) storage_.shrink_to_fit();
  return {};
}

result<std::size_t> buffered_writer::write(const_buffer from) {
  if (const std::errc reason = pending_interrupt(enter_wait()); reason != std::errc{}) return reason;
  std::string_view rest(reinterpret_cast<const char*>(from.data()), from.size());
  if (storage_.size() + rest.size() > capacity_)
    if (const result<void> written = write_buffered(); !written) return failure{written};
  if (rest.size() > capacity_) {
    const result<void> written = write_through(rest);
    const bool must_keep_rest = rest.size() < from.size() && is_interrupt(written.error());
    if (!written && !must_keep_rest) return failure{written};
  }
  storage_.append(rest);
  return from.size();
}

result<void> buffered_writer::flush() {
  if (const std::errc reason = pending_interrupt(enter_wait()); reason != std::errc{}) return reason;
  return write_buffered().and_then([this] { return flush_stream_(stream_); });
}

}  // namespace weft
