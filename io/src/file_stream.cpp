#include <weft/file_stream.hpp>

namespace weft {

result<std::size_t> file_stream::read(mutable_buffer into) noexcept {
  const result<std::size_t> count = file_->read_at(into, offset_);
  if (count && *count == 0 && !into.empty()) return errc::closed;
  offset_ += count.value_or(0);
  return count;
}

result<void> file_stream::read_exact(mutable_buffer into) noexcept {
  const result<std::size_t> count = file_->read_at(into, offset_);
  if (!count) return count.error();
  if (*count < into.size()) return *count == 0 ? errc::closed : errc::truncated;
  offset_ += *count;
  return {};
}

result<std::size_t> file_stream::write(const_buffer from) noexcept {
  if (const result<void> written = file_->write_at(from, offset_); !written) return written.error();
  offset_ += from.size();
  return from.size();
}

}  // namespace weft
