#include "client.hpp"

#include <cmath>
#include <cstdlib>
#include <iostream>

namespace {

constexpr std::chrono::seconds longest_stall(2);

// Redis reads it with strtold, so 1e-2 and +1 are times too.
std::optional<weft::clock::time_point> end_of_timeout(const std::string& seconds) {
  char* end = nullptr;
  const long double ms = std::ceil(1000 * std::strtold(seconds.c_str(), &end));
  if (seconds.empty() || seconds[0] <= ' ' || end != seconds.c_str() + seconds.size() || !(ms >= 0 && ms < 9.2e18))
    return std::nullopt;
  if (ms == 0 || ms > 1e12) return weft::clock::time_point::max();
  return weft::clock::now() + std::chrono::milliseconds(std::llround(ms));
}

}  // namespace

client::outcome client::serve() {
  outcome next = outcome::goes_on;
  while (next == outcome::goes_on) next = answer_next();
  return next == outcome::is_gone || writer_.flush() ? next : outcome::is_gone;
}

bool client::cut_if_costly() {
  const bool costs = holds_memory() || listener_ || (reply_.tail && !reply_.tail->held.empty());
  if (!costs || !home_.memory.is_spent()) return false;
  std::cerr << "clients hold more than --client-memory, so one that has stalled is cut\n";
  connection_.abort();
  return true;
}

weft::result<std::size_t> client::transfer(std::size_t size, const auto& call) {
  for (;; stalled_for_ = {}, trickled_ = 0) {
    const weft::clock::time_point began = weft::clock::now();
    const weft::deadline look(began + longest_stall - stalled_for_);
    const weft::result<std::size_t> count = call();
    if (count) {
      // A byte now and then is no progress.
      stalled_for_ += weft::clock::now() - began;
      if (*count == size || (trickled_ += *count) >= budget::allowance) stalled_for_ = {}, trickled_ = 0;
    }
    if (count || !look.expired()) return count;
    if (cut_if_costly()) return std::errc::no_buffer_space;
  }
}

weft::result<std::size_t> client::read(weft::mutable_buffer into) {
  if (!ahead_.empty()) return ahead_.take(into);
  // In the middle of a large request a subscriber is treated as any other client, so that it can be seen to stall.
  const weft::result<void> ready = listener_ && held_.empty() ? forward_until_readable(*listener_) : writer_.flush();
  if (!ready) return ready.error();
  if (!ahead_.empty()) return ahead_.take(into);
  auto receive = [&] { return connection_.read(into); };
  return held_.empty() && !listener_ ? receive() : transfer(into.size(), receive);
}

weft::result<std::size_t> client::write(weft::const_buffer from) {
  return home_.keys.await_durable(reply_.position).and_then([&] {
    return transfer(from.size(), [&] { return ahead_.write(connection_, from); });
  });
}

weft::result<void> client::reserve(std::size_t bytes) {
  const weft::result<void> flushed = home_.memory.is_spent() ? writer_.flush() : weft::result<void>();
  return flushed.and_then([&] { return held_.add_when_room(bytes, holds_memory() || listener_); });
}

weft::result<void> client::admit(std::size_t bytes) {
  if ((request_size_ += bytes) > home_.largest_request) return weft::errc::too_long;
  return request_size_ > budget::allowance ? reserve(held_.empty() ? request_size_ : bytes) : weft::result<void>();
}

client::outcome client::send_reply(outcome then) {
  if (request_size_ > budget::allowance) command_ = resp::command();
  if (reply_.text.size() > budget::allowance) held_.add(reply_.text.size());
  // A large request is charged until its reply goes out, because the log has a copy until then.
  const bool is_written = writer_.write(reply_.text) && (!reply_.tail || writer_.write(reply_.tail->bytes)) &&
                          (held_.empty() || writer_.flush());
  held_.empty() ? reply_.text.clear() : std::string().swap(reply_.text);
  reply_.tail.reset();
  held_.clear();
  return is_written ? then : outcome::is_gone;
}

client::outcome client::answer_next() {
  std::optional<weft::deadline> quiet;
  // The flush may read ahead.
  if (!has_input() && !listener_ && !writer_.flush()) return outcome::is_gone;
  if (!has_input() && !listener_) {
    if (std::exchange(has_had_a_request_, true) && home_.stopping.is_set()) return outcome::said_last_word;
    quiet.emplace(std::chrono::seconds(1));
  }
  const weft::result<std::string> line = reader_.read_line(resp::longest_line);
  if (quiet && line.error() == std::errc::timed_out && quiet->expired())
    return has_input() ? outcome::goes_on : outcome::went_quiet;
  quiet.reset();

  request_size_ = 0;
  weft::result<void> read = line.and_then([&](std::string_view first) {
    return resp::read_rest(reader_, first, command_, [this](std::size_t bytes) { return admit(bytes); });
  });
  // What was published before a command goes out before its reply.
  if (read && listener_) read = forward(*listener_, listener_->inbox.try_recv());
  if (read) return command_.empty() ? outcome::goes_on : send_reply(execute());
  if (read.error() == weft::errc::too_long) reply_.text = "-ERR the request is too large\r\n";
  if (read.error() == std::errc::bad_message) reply_.text = "-ERR protocol error\r\n";
  return send_reply(outcome::said_last_word);
}

client::outcome client::execute() {
  std::string &name = command_[0], &out = reply_.text;
  resp::to_upper(name);
  auto is = [&](std::string_view wanted, std::size_t fewest_words, std::size_t most_words = SIZE_MAX) {
    return name == wanted && command_.size() >= fewest_words && command_.size() <= most_words;
  };
  // Any web page can have a browser send HTTP here, with commands in the body.
  if (is("POST", 1) || is("HOST:", 1)) return outcome::said_last_word;
  if (is("QUIT", 1)) return out = "+OK\r\n", outcome::said_last_word;
  if (is("SUBSCRIBE", 2)) return change_subscriptions(true);
  if (is("UNSUBSCRIBE", 1)) return change_subscriptions(false);
  if (listener_) {
    is("PING", 1, 2) ? resp::add_texts(out, {"pong", command_.size() > 1 ? command_[1] : ""})
                     : void(out = "-ERR a subscriber may only SUBSCRIBE, UNSUBSCRIBE, PING and QUIT\r\n");
  } else if (is("PING", 1, 2) || is("ECHO", 2, 2)) {
    command_.size() > 1 ? resp::add_text(out, command_[1]) : void(out = "+PONG\r\n");
  } else if (is("PUBLISH", 3, 3)) {
    return publish();
  } else if (is("BLPOP", 3)) {
    return blpop();
  } else {
    home_.keys.execute(command_, reply_);
  }
  return outcome::goes_on;
}

client::outcome client::publish() {
  const topics::delivery made = home_.channels.publish(command_[1], command_[2]);
  resp::add_number(reply_.text, ':', made.receivers);
  // Small messages add up in an inbox, so they wait for room as a large request does.
  const bool must_wait = made.any_lags && held_.empty() && home_.memory.is_spent();
  return must_wait && !reserve(0) ? outcome::is_gone : outcome::goes_on;
}

client::outcome client::blpop() {
  const std::optional<weft::clock::time_point> until = end_of_timeout(command_.back());
  if (!until) return reply_.text = "-ERR the timeout must be a number of seconds, or 0 for none\r\n", outcome::goes_on;
  store::waiter& waiter =
      waiter_.emplace(home_.keys, std::span(command_).subspan(1, command_.size() - 2), connection_, held_);

  outcome next = outcome::goes_on;
  auto hang_up = [&] { next = outcome::said_last_word; };
  for (bool is_over = waiter.served.is_set(); !is_over && next == outcome::goes_on;) {
    auto end = [&] { is_over = true; };
    auto look = [&] { is_over = !waiter.served.is_set() && cut_if_costly(); };
    if (!writer_.flush() || !weft::select(weft::on_event(waiter.served, end), weft::on_event(home_.stopping, end),
                                          weft::on_timeout(*until, end), weft::on_hangup(connection_, hang_up),
                                          weft::only_if(holds_memory(), weft::on_timeout(longest_stall, look))))
      next = outcome::is_gone;
  }
  waiter.leave();
  if (waiter.served.is_set()) {
    reply_ = std::move(waiter.answer);
  } else if (next == outcome::goes_on) {
    reply_.text = "*-1\r\n";
  }
  waiter_.reset();
  return next;
}

client::outcome client::change_subscriptions(bool adds) {
  topics::listener& listener = listener_ ? *listener_ : listener_.emplace(home_.channels);
  if (command_.size() == 1) command_.insert(command_.end(), listener.own().begin(), listener.own().end());
  std::string confirmations = command_.size() == 1 ? "*3\r\n$11\r\nunsubscribe\r\n$-1\r\n:0\r\n" : "";
  for (const std::string& topic : std::span(command_).subspan(1)) {
    adds ? listener.add(topic) : listener.remove(topic);
    resp::add_number(confirmations, '*', 3);
    resp::add_text(confirmations, adds ? "subscribe" : "unsubscribe");
    resp::add_text(confirmations, topic);
    resp::add_number(confirmations, ':', std::ssize(listener.own()));
  }
  // A publisher may have counted this client a moment before it left.
  if (!adds && !forward(listener, listener.inbox.try_recv())) return outcome::said_last_word;
  if (listener.own().empty()) listener_.reset();
  reply_.text = std::move(confirmations);
  return outcome::goes_on;
}

weft::result<void> client::forward(topics::listener& listener, weft::result<shared_parcel> first) {
  weft::result<shared_parcel> got = std::move(first);
  // The one at hand, those that wait, and the look that finds the inbox closed.
  for (std::size_t more = listener.inbox.size() + 2; got; got = listener.inbox.try_recv()) {
    listener.has_taken(**got);
    if (const weft::result<void> written = writer_.write_all((*got)->bytes); !written || --more == 0) return written;
  }
  if (got.error() != weft::errc::closed) return {};
  reply_.text = "-ERR this subscriber was too slow, and has missed messages\r\n";
  return got.error();
}

weft::result<void> client::forward_until_readable(topics::listener& listener) {
  weft::result<void> state = writer_.flush();
  for (bool is_readable = false; state && !is_readable && ahead_.empty();) {
    auto send = [&](weft::result<shared_parcel> got) {
      state = forward(listener, std::move(got)).and_then([&] { return writer_.flush(); });
    };
    auto stop = [&] {
      send(listener.inbox.try_recv());
      if (state) state = weft::errc::closed;
    };
    const auto chosen = weft::select(weft::on_recv(listener.inbox, send), weft::on_event(home_.stopping, stop),
                                     weft::on_readable(connection_, [&] { is_readable = true; }));
    if (!chosen) return chosen.error();
  }
  return state;
}
