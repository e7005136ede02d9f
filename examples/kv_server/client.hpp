// One connection, on one fiber: also while it is blocked on a list, or subscribed.
#pragma once

#include <optional>
#include <weft/weft.hpp>

#include "read_ahead.hpp"
#include "store.hpp"
#include "topics.hpp"

/// What all clients share.
struct service {
  budget& memory;
  store keys;
  std::size_t largest_request;
  topics channels{memory};
  weft::event stopping{};
};

class client {
 public:
  enum class outcome { goes_on, went_quiet, said_last_word, is_gone };

  client(service& home, weft::tcp_stream& connection) : home_(home), connection_(connection) {}

  outcome serve();

  // It is the stream under its own reader and writer.

  /// Replies go out when no more requests are at hand, so a pipeline shares a sync and a write.
  weft::result<std::size_t> read(weft::mutable_buffer into);
  /// No byte goes out before what it tells of is on the disk.
  weft::result<std::size_t> write(weft::const_buffer from);

 private:
  outcome answer_next();
  outcome execute();
  outcome publish();
  outcome blpop();
  outcome change_subscriptions(bool adds);
  outcome send_reply(outcome then);

  weft::result<void> forward_until_readable(topics::listener& listener);
  weft::result<void> forward(topics::listener& listener, weft::result<shared_parcel> first);
  weft::result<void> admit(std::size_t bytes);
  weft::result<void> reserve(std::size_t bytes);
  weft::result<std::size_t> transfer(std::size_t size, const auto& call);
  bool cut_if_costly();
  bool holds_memory() const { return !held_.empty() || !ahead_.empty(); }
  bool has_input() const { return !reader_.buffered().empty() || !ahead_.empty(); }

  service& home_;
  weft::tcp_stream& connection_;
  read_ahead ahead_{home_.memory};
  weft::buffered_reader reader_{*this, 16 << 10};
  weft::buffered_writer writer_{*this};
  budget::charge held_{home_.memory};  // for a large request or reply
  resp::command command_;
  std::size_t request_size_ = 0;
  reply reply_;
  // How long it has been waited for since it last kept up, and how many bytes it has moved in that time.
  weft::clock::duration stalled_for_{};
  std::size_t trickled_ = 0;
  bool has_had_a_request_ = false;  // a client that has just connected or woken gets one even when the server stops
  std::optional<store::waiter> waiter_;
  std::optional<topics::listener> listener_;
};
