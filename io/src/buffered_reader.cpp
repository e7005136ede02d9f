#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <weft/buffered_reader.hpp>

#include "runtime/src/wait/waiter.hpp"

namespace weft {
namespace {

// What is buffered could be had at once, but a wait is interruptible all the same.
result<void> enter() noexcept {
  return detail::wait_outcome{.interrupt = pending_interrupt(detail::enter_wait())}.status();
}

std::size_t saturating_sum(std::size_t one, std::size_t other) noexcept {
  return one + std::min(other, SIZE_MAX - one);
}

}  // namespace

result<std::string> buffered_reader::read_line(std::size_t max) {
  // Only a "\r" may lie between a line of `max` bytes and its "\n".
  result<std::size_t> end = find("\n", max);
  if (end.error() == errc::too_long && buffered()[max] == '\r') end = find("\n", max + 1);
  if (!end) return end.error();
  return take(*end - (buffered().substr(0, *end).ends_with('\r') ? 1 : 0), *end + 1);
}

result<std::string> buffered_reader::read_until(std::string_view delimiter, std::size_t max) {
  if (delimiter.empty()) throw std::invalid_argument("weft: read_until needs a delimiter that isn't empty");
  const result<std::size_t> end = find(delimiter, max);
  if (!end) return end.error();
  return take(*end, *end + delimiter.size());
}

result<std::size_t> buffered_reader::find(std::string_view delimiter, std::size_t max) {
  if (const result<void> entered = enter(); !entered) return detail::failure{entered};
  const std::size_t longest = saturating_sum(max, delimiter.size());
  for (std::size_t searched = 0;;) {
    const std::string_view held = buffered().substr(0, longest);
    if (const std::size_t found = held.find(delimiter, searched); found != std::string_view::npos) return found;
    if (held.size() == longest) return errc::too_long;
    searched = held.size() - std::min(held.size(), delimiter.size() - 1);
    if (const result<void> more = read_ahead(longest); !more)
      return more.error() == errc::closed && begin_ != end_ ? errc::truncated : more.error();
  }
}

// Fewer than `most_held` bytes are buffered.
result<void> buffered_reader::read_ahead(std::size_t most_held) {
  if (end_ == storage_.size()) {
    if (begin_ > 0) std::memmove(storage_.data(), storage_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    // Unless half is free, the next move would come too soon to pay for this one.
    const std::size_t size = std::max(capacity_, std::min(2 * end_, most_held));
    storage_.reserve(size);
    storage_.resize(std::max(size, storage_.size()));
  }
  const result<std::size_t> count = read_stream_(stream_, std::span(storage_).subspan(end_));
  if (!count) return count.error();
  end_ += *count;
  return *count > 0 ? result<void>() : errc::closed;
}

std::string buffered_reader::take(std::size_t length, std::size_t consumed) {
  std::string record(buffered().substr(0, length));
  consume(consumed);
  return record;
}

void buffered_reader::consume(std::size_t count) noexcept {
  begin_ += count;
  if (begin_ != end_) return;
  begin_ = end_ = 0;
  // One long line doesn't cost its memory for the life of the connection.
  if (storage_.size() > capacity_) storage_ = std::vector<char>();
}

result<std::size_t> buffered_reader::read(mutable_buffer into) {
  if (const result<void> entered = enter(); !entered) return detail::failure{entered};
  return into.empty() ? 0U : read_some(into);
}

result<std::size_t> buffered_reader::read_some(mutable_buffer into) {
  if (begin_ == end_) {
    if (into.size() >= capacity_) {
      const result<std::size_t> count = read_stream_(stream_, into);
      return count && *count == 0 ? errc::closed : count;
    }
    if (const result<void> more = read_ahead(capacity_); !more) return detail::failure{more};
  }
  const std::size_t count = buffered().copy(reinterpret_cast<char*>(into.data()), into.size());
  consume(count);
  return count;
}

result<void> buffered_reader::read_exact(mutable_buffer into) {
  if (const result<void> entered = enter(); !entered) return entered;
  for (std::size_t done = 0; done < into.size();) {
    const result<std::size_t> count = read_some(into.subspan(done));
    if (count) {
      done += *count;
      continue;
    }
    // Nothing else is buffered, so what has come goes back at the front.
    const auto* taken = reinterpret_cast<const char*>(into.data());
    storage_.assign(taken, taken + done);
    storage_.resize(std::max(done, capacity_));
    end_ = done;
    return count.error() == errc::closed && done > 0 ? errc::truncated : count.error();
  }
  return {};
}

}  // namespace weft
