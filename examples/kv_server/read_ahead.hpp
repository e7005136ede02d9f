// Requests that are read while a reply can't be sent. Client libraries write a whole pipeline before they read a reply,
// so a server that only waited to write would wait for ever.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstring>
#include <list>
#include <string>
#include <weft/weft.hpp>

#include "budget.hpp"

class read_ahead {
 public:
  explicit read_ahead(budget& memory) : memory_(memory) {}

  /// As `connection.write(from)`. If that takes long, it keeps what the client sends meanwhile, as the budget allows.
  weft::result<std::size_t> write(weft::tcp_stream& connection, weft::const_buffer from) {
    for (;;) {
      {
        const weft::deadline brief(patience);
        if (const weft::result<std::size_t> count = connection.write(from); count || !brief.expired()) return count;
      }
      if (const weft::result<void> waited = read_until_writable(connection); !waited) return waited.error();
    }
  }

  bool empty() const { return pieces_.empty(); }

  /// Moves the oldest bytes out, and gives their count. There must be some.
  std::size_t take(weft::mutable_buffer into) {
    const std::string& oldest = pieces_.front().bytes;
    const std::size_t count = std::min(into.size(), oldest.size() - taken_);
    std::memcpy(into.data(), &oldest[taken_], count);
    if ((taken_ += count) == oldest.size()) pieces_.pop_front(), taken_ = 0;
    return count;
  }

 private:
  // A client that is reading its replies is only slowed down, which costs no memory.
  static constexpr std::chrono::milliseconds patience{50};

  weft::result<void> read_until_writable(weft::tcp_stream& connection) {
    weft::result<void> state;
    for (bool is_writable = false; state && !is_writable;) {
      const bool has_room = !memory_.is_spent();
      auto read = [&] { state = read_piece(connection); };
      const auto chosen = weft::select(weft::on_writable(connection, [&] { is_writable = true; }),
                                       weft::only_if(has_room && !has_ended_, weft::on_readable(connection, read)),
                                       weft::only_if(!has_room, weft::on_timeout(patience)));
      if (!chosen) return chosen.error();
    }
    return state;
  }

  weft::result<void> read_piece(weft::tcp_stream& connection) {
    std::string bytes(budget::allowance, '\0');
    const weft::result<std::size_t> count = connection.read(bytes);
    has_ended_ = count.error() == weft::errc::closed;
    if (!count) return has_ended_ ? std::error_code() : count.error();
    bytes.resize(*count);
    bytes.shrink_to_fit();
    pieces_.emplace_back(memory_, std::move(bytes)).held.add(sizeof(parcel) + *count);
    return {};
  }

  budget& memory_;
  std::list<parcel> pieces_;
  std::size_t taken_ = 0;  // of the first piece
  bool has_ended_ = false;
};
