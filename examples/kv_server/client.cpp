#include "client.hpp"

#include <charconv>

client::outcome client::serve() {
  outcome next = outcome::goes_on;
  while (next == outcome::goes_on) next = listener_ ? forward_messages() : answer_next();
  return next == outcome::is_gone || writer_.flush() ? next : outcome::is_gone;
}

client::outcome client::send_reply(outcome then) {
  const bool is_written = writer_.write(reply_.text).has_value();
  reply_.text.clear();
  return is_written ? then : outcome::is_gone;
}

client::outcome client::answer_next() {
  std::optional<weft::deadline> quiet;
  if (reader_.buffered().empty()) {
    if (!writer_.flush()) return outcome::is_gone;
    if (std::exchange(has_had_a_request_, true) && home_.stopping.is_set()) return outcome::said_last_word;
    quiet.emplace(std::chrono::seconds(1));
  }
  const weft::result<std::string> line = reader_.read_line(resp::longest_line);
  if (quiet && line.error() == std::errc::timed_out && quiet->expired())
    return reader_.buffered().empty() && !listener_ ? outcome::went_quiet : outcome::goes_on;
  quiet.reset();

  const weft::result<void> read = line.and_then(
      [&](std::string_view first) { return resp::read_rest(reader_, first, home_.largest_request, command_); });
  if (read) return command_.empty() ? outcome::goes_on : send_reply(execute());
  if (read.error() == weft::errc::too_long) reply_.text = "-ERR the request is too large\r\n";
  if (read.error() == std::errc::bad_message) reply_.text = "-ERR protocol error\r\n";
  return reply_.text.empty() ? outcome::is_gone : send_reply(outcome::said_last_word);
}

client::outcome client::execute() {
  std::string &name = command_[0], &out = reply_.text;
  for (char& letter : name) letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
  auto is = [&](std::string_view wanted, std::size_t fewest_words, std::size_t most_words = SIZE_MAX) {
    return name == wanted && command_.size() >= fewest_words && command_.size() <= most_words;
  };
  if (is("QUIT", 1)) return out = "+OK\r\n", outcome::said_last_word;
  if (is("SUBSCRIBE", 2) || is("UNSUBSCRIBE", 1)) {
    change_subscriptions(name == "SUBSCRIBE");
  } else if (listener_) {
    is("PING", 1, 2) ? resp::add_texts(out, {"pong", command_.size() > 1 ? command_[1] : ""})
                     : void(out = "-ERR a subscriber may only SUBSCRIBE, UNSUBSCRIBE, PING and QUIT\r\n");
  } else if (is("PING", 1, 2) || is("ECHO", 2, 2)) {
    command_.size() > 1 ? resp::add_text(out, command_[1]) : void(out = "+PONG\r\n");
  } else if (is("PUBLISH", 3, 3)) {
    resp::add_number(out, ':', home_.channels.publish(std::move(command_[1]), std::move(command_[2])));
  } else if (is("BLPOP", 3)) {
    return blpop();
  } else {
    home_.keys.execute(command_, reply_);
  }
  return outcome::goes_on;
}

bool client::flushes_promptly() {
  const weft::deadline limit(std::chrono::milliseconds(100));
  return writer_.flush().has_value();
}

client::outcome client::blpop() {
  const std::string_view time = command_.back();
  double seconds = -1;
  if (std::from_chars(time.begin(), time.end(), seconds).ptr != time.end() || !(seconds >= 0 && seconds < 1e9))
    return reply_.text = "-ERR the timeout must be a number of seconds, or 0 for none\r\n", outcome::goes_on;
  const auto until = weft::clock::now() + std::chrono::duration<double>(seconds);
  const auto keys = std::span(command_).subspan(1, command_.size() - 2);

  std::optional<store::list_watch> watch;
  for (bool is_over = false; !is_over;) {
    weft::event& may_pop = (watch ? *watch : watch.emplace(home_.keys, keys)).may_pop;
    // A select picks any case that is ready, so a hang-up is looked for again before each pop.
    if (weft::select(weft::on_hangup(connection_), weft::otherwise()).value_or(0) == 0) return outcome::said_last_word;
    may_pop.reset();
    if (home_.keys.pop(keys, reply_)) return outcome::goes_on;
    if (!flushes_promptly()) {
      watch.reset();  // or all behind it would wait until this client reads its earlier replies
      if (writer_.flush()) continue;
      return outcome::is_gone;
    }
    auto give_up = [&] { is_over = true; };
    if (!weft::select(weft::on_event(may_pop), weft::on_hangup(connection_), weft::on_event(home_.stopping, give_up),
                      weft::only_if(seconds > 0, weft::on_timeout(until, give_up))))
      return outcome::is_gone;
  }
  return reply_.text = "*-1\r\n", outcome::goes_on;
}

void client::change_subscriptions(bool adds) {
  topics::listener& listener = listener_ ? *listener_ : listener_.emplace(home_.channels);
  if (command_.size() == 1) command_.insert(command_.end(), listener.own().begin(), listener.own().end());
  if (command_.size() == 1) command_.emplace_back();
  for (const std::string& topic : std::span(command_).subspan(1)) {
    adds ? listener.add(topic) : listener.remove(topic);
    resp::add_number(reply_.text, '*', 3);
    resp::add_text(reply_.text, adds ? "subscribe" : "unsubscribe");
    resp::add_text(reply_.text, topic);
    resp::add_number(reply_.text, ':', std::ssize(listener.own()));
  }
  if (listener.own().empty()) listener_.reset();
}

client::outcome client::forward_messages() {
  topics::listener& listener = *listener_;  // NOLINT(bugprone-unchecked-optional-access): the caller has checked.
  outcome next = outcome::goes_on;
  auto forward = [&](weft::result<topics::shared_message> got) {
    // The one at hand, those that wait, and the look that finds the inbox closed.
    for (std::size_t more = listener.inbox.size() + 2; got && next == outcome::goes_on;
         got = listener.inbox.try_recv()) {
      listener.has_taken(**got);
      if (listener.own().contains((*got)->topic))
        resp::add_texts(reply_.text, {"message", (*got)->topic, (*got)->text});
      next = send_reply(next);
      if (--more == 0) return;
    }
    if (got.error() != weft::errc::closed) return;
    reply_.text = "-ERR this subscriber was too slow, and has missed messages\r\n";
    next = send_reply(outcome::said_last_word);
  };
  // What was published before a command, such as UNSUBSCRIBE, is dealt with before it.
  auto answer = [&] {
    forward(listener.inbox.try_recv());
    if (next == outcome::goes_on) next = answer_next();
  };
  const bool has_chosen =
      writer_.flush() && weft::select(weft::on_recv(listener.inbox, forward), weft::on_readable(reader_, answer),
                                      weft::on_event(home_.stopping, [&] { next = outcome::said_last_word; }));
  return has_chosen ? next : outcome::is_gone;
}
