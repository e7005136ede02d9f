// One connection, on one fiber: also while it is blocked on a list, or subscribed.
#pragma once

#include <optional>
#include <weft/weft.hpp>

#include "store.hpp"
#include "topics.hpp"

/// What all clients share.
struct service {
  store keys;
  std::size_t largest_request;
  topics channels{};
  weft::event stopping{};
};

class client {
 public:
  enum class outcome { goes_on, went_quiet, said_last_word, is_gone };

  client(service& home, weft::tcp_stream& connection) : home_(home), connection_(connection) {}

  outcome serve();

  // It is the stream under its own reader and writer.

  /// Replies go out when no more requests are at hand, so a pipeline shares a sync and a write.
  weft::result<std::size_t> read(weft::mutable_buffer into) {
    return writer_.flush().and_then([&] { return connection_.read(into); });
  }
  /// No byte goes out before what it tells of is on the disk.
  weft::result<std::size_t> write(weft::const_buffer from) {
    return home_.keys.await_durable(reply_.position).and_then([&] { return connection_.write(from); });
  }
  int native_handle() const { return connection_.native_handle(); }

 private:
  outcome answer_next();
  outcome forward_messages();
  outcome execute();
  outcome blpop();
  bool flushes_promptly();
  void change_subscriptions(bool adds);
  outcome send_reply(outcome then);

  service& home_;
  weft::tcp_stream& connection_;
  weft::buffered_reader reader_{*this, 16 << 10};
  weft::buffered_writer writer_{*this};
  resp::command command_;
  reply reply_;
  bool has_had_a_request_ = false;  // a client that has just connected or woken gets one even when the server stops
  std::optional<topics::listener> listener_;
};
