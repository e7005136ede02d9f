#include "store.hpp"

#include <mutex>

namespace {

constexpr std::string_view wrong_type = "-WRONGTYPE the key holds another kind of value\r\n";
constexpr std::string_view no_value = "$-1\r\n";

std::int64_t ms_since_1970() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now()).time_since_epoch().count();
}

// Zero if it makes no sense.
std::int64_t expiry_of(std::string_view unit, std::string_view amount) {
  const std::int64_t count = resp::to_integer(amount).value_or(0);
  const std::int64_t scale = unit.starts_with('E') ? 1000 : 1, start = unit.ends_with("AT") ? 0 : ms_since_1970();
  return count > 0 && count <= (INT64_MAX - start) / scale ? start + scale * count : 0;
}

struct set_options {
  std::string_view condition, lifetime;
  std::int64_t expiry = 0;
  bool gets = false;
};

// An option may be repeated, but not combined with another of its kind.
std::optional<set_options> parse_set_options(std::span<std::string> words) {
  set_options how;
  for (auto word = words.begin(); word != words.end(); ++word) {
    resp::to_upper(*word);
    const bool is_unit = *word == "EX" || *word == "PX" || *word == "EXAT" || *word == "PXAT";
    const bool is_condition = *word == "NX" || *word == "XX";
    if (*word == "GET") {
      how.gets = true;
      continue;
    }
    std::string_view& kind = is_condition ? how.condition : how.lifetime;
    if (!(is_condition || is_unit || *word == "KEEPTTL") || (!kind.empty() && kind != *word)) return std::nullopt;
    kind = *word;
    if (is_unit && ++word == words.end()) return std::nullopt;
    if (is_unit) how.expiry = expiry_of(kind, *word);
  }
  return how.expiry != 0 || how.lifetime.empty() || how.lifetime == "KEEPTTL" ? std::optional(how) : std::nullopt;
}

}  // namespace

store::store(const std::string& log_path, budget& memory) : memory_(memory) {
  entries_.max_load_factor(0.3F);  // each step along a bucket is a cache miss
  if (!log_path.empty())
    log_ = std::make_unique<append_log>(log_path, [&](resp::command& logged) {
      reply answer;
      if (!logged.empty()) dispatch(logged, answer);
      if (answer.text.starts_with('-'))
        throw std::runtime_error(log_path + " has a command that fails: " + answer.text.substr(1));
    });
  is_replaying_ = false;
  sweeper_ = weft::spawn({.name = "expiry"}, [this] {
    for (weft::ticker period(std::chrono::seconds(1)); period.wait();) remove_expired();
  });
}

template <class Texts>
void store::record(const Texts& command) {
  if (!log_) return;
  record_.clear();
  resp::add_texts(record_, command);
  position_ = log_->append(record_);
}

// An expiry is logged as a DEL, so a replay needn't know what time it was.
store::entry* store::find(const std::string& key) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  const std::int64_t expiry = found->held.expires_at;
  if (expiry == 0 || is_replaying_ || expiry > ms_since_1970()) return &found->held;
  record({"DEL", key});
  erase(key);
  return nullptr;
}

store::entry& store::find_or_add(const std::string& key) {
  const auto found = entries_.find(key);
  return (found != entries_.end() ? found : entries_.insert({key, {}}).first)->held;
}

void store::erase(const std::string& key) {
  const auto found = entries_.find(key);
  set_expiry(key, found->held, 0);
  drop_large(found->held);
  entries_.erase(found);
}

void store::set_expiry(const std::string& key, entry& changed, std::int64_t when) {
  if (changed.expires_at != 0) by_expiry_.erase({changed.expires_at, key});
  if ((changed.expires_at = when) != 0) by_expiry_.emplace(when, key);
}

void store::remove_expired() {
  for (bool any_left = true; any_left && weft::this_fiber::checkpoint();) {
    const std::lock_guard guard(lock_);
    any_left = !by_expiry_.empty() && !find(std::string(by_expiry_.begin()->second));
  }
}

void store::execute(resp::command& command, reply& out) {
  const std::lock_guard guard(lock_);
  dispatch(command, out);
  out.position = position_;
}

void store::dispatch(resp::command& command, reply& out) {
  struct handler {
    std::string_view name;
    std::size_t fewest_words, most_words;
    void (store::*call)(resp::command&, reply&);
  };
  static constexpr handler handlers[] = {
      {"GET", 2, 2, &store::get},        {"SET", 3, SIZE_MAX, &store::set},     {"INCR", 2, 2, &store::incr},
      {"DEL", 2, SIZE_MAX, &store::del}, {"RPUSH", 3, SIZE_MAX, &store::rpush}, {"LPOP", 2, 3, &store::lpop}};
  const handler* const found = std::ranges::find(handlers, command[0], &handler::name);
  if (found == std::end(handlers)) {
    out.text += "-ERR unknown command, or wrong number of arguments\r\n";
  } else if (command.size() < found->fewest_words || command.size() > found->most_words) {
    out.text += "-ERR wrong number of arguments for " + command[0] + "\r\n";
  } else {
    (this->*found->call)(command, out);
  }
}

void store::add_value(const entry* found, reply& out) {
  if (!found || found->list) return void(out.text += found ? wrong_type : no_value);
  if (!found->large) return resp::add_text(out.text, found->text);
  resp::add_number(out.text, '$', std::ssize(found->large->bytes) - 2);
  out.tail = found->large;
}

// A value that clients are still being sent is their cost from now on.
void store::drop_large(entry& changed) {
  if (changed.large.use_count() > 1) changed.large->held.add(changed.large->bytes.size());
  changed.large.reset();
}

void store::set_text(entry& changed, std::string& text) {
  changed.list.reset();
  drop_large(changed);
  if (text.size() > budget::allowance)
    changed.large = std::make_shared<parcel>(memory_, std::exchange(text, {}) + "\r\n");
  // A key's first buffer tends to lie beside its entry, where it is cheaper to read. So a small one is kept while it
  // suits. A large one would gain nothing, and be copied under the lock.
  const std::size_t size = text.size(), room = changed.text.capacity();
  const bool suits = size <= room && room <= 2 * size && room <= 1024;
  suits ? void(changed.text = text) : changed.text.swap(text);
}

void store::get(resp::command& command, reply& out) { add_value(find(command[1]), out); }

void store::set(resp::command& command, reply& out) {
  const std::string& key = command[1];
  const std::optional<set_options> how = parse_set_options(std::span(command).subspan(3));
  if (!how)
    return void(out.text +=
                "-ERR expected NX or XX, GET, and KEEPTTL or EX, PX, EXAT or PXAT with a time above zero\r\n");
  const entry* const old = command.size() > 3 ? find(key) : nullptr;
  const bool is_refused = how->condition == (old ? "NX" : "XX") || (how->gets && old && old->list);
  how->gets ? add_value(old, out) : void(out.text += is_refused ? no_value : "+OK\r\n");
  if (is_refused) return;
  const std::int64_t expiry = old && how->lifetime == "KEEPTTL" ? old->expires_at : how->expiry;
  expiry == 0 ? record({"SET", key, command[2]}) : record({"SET", key, command[2], "PXAT", std::to_string(expiry)});
  entry& changed = find_or_add(key);
  set_text(changed, command[2]);
  set_expiry(key, changed, expiry);
}

void store::incr(resp::command& command, reply& out) {
  const entry* const found = find(command[1]);
  if (found && found->list) return void(out.text += wrong_type);
  std::string_view digits = found ? std::string_view(found->text) : "0";
  if (found && found->large) digits = std::string_view(found->large->bytes).substr(0, found->large->bytes.size() - 2);
  // The log of an earlier release may increment 007, and what it acknowledged stands.
  const std::int64_t before = resp::to_integer(digits, is_replaying_).value_or(INT64_MAX);
  if (before == INT64_MAX) return void(out.text += "-ERR value is not an integer or out of range\r\n");
  record(command);
  std::string after = std::to_string(before + 1);
  set_text(find_or_add(command[1]), after);
  resp::add_number(out.text, ':', before + 1);
}

void store::del(resp::command& command, reply& out) {
  std::int64_t count = 0;
  for (const std::string& key : std::span(command).subspan(1))
    if (find(key)) erase(key), ++count;
  if (count != 0) record(command);
  resp::add_number(out.text, ':', count);
}

void store::rpush(resp::command& command, reply& out) {
  if (const entry* const found = find(command[1]); found && !found->list) return void(out.text += wrong_type);
  record(command);
  auto& list = find_or_add(command[1]).list;
  if (!list) list = std::make_unique<std::deque<std::string>>();
  std::ranges::move(std::span(command).subspan(2), std::back_inserter(*list));
  resp::add_number(out.text, ':', std::ssize(*list));
  serve_waiters(command[1]);
}

void store::lpop(resp::command& command, reply& out) {
  const bool has_count = command.size() == 3;
  const std::int64_t most = has_count ? resp::to_integer(command[2]).value_or(-1) : 1;
  if (most < 0) return void(out.text += "-ERR the count must be a whole number, and not negative\r\n");
  entry* const found = find(command[1]);
  if (!found) return void(out.text += has_count ? "*-1\r\n" : no_value);
  if (!found->list) return void(out.text += wrong_type);
  const std::int64_t count = std::min<std::int64_t>(most, std::ssize(*found->list));
  if (has_count) resp::add_number(out.text, '*', count);
  if (count != 0) record(command);
  pop_front(command[1], *found, count, out.text);
}

void store::pop_front(const std::string& key, entry& from, std::int64_t count, std::string& out) {
  for (; count > 0; --count, from.list->pop_front()) resp::add_text(out, from.list->front());
  if (from.list->empty()) erase(key);
}

void store::serve_waiters(const std::string& key) {
  while (waiters_.contains(key) && find(key)) {
    waiter& first = *waiters_[key].front();
    first.unlink();
    // A client that has gone takes nothing with it, even if its fiber has yet to notice.
    const weft::shield certain;
    if (weft::select(weft::on_hangup(first.connection_), weft::otherwise()).value_or(0) != 0) first.serve(key);
  }
}

store::waiter::waiter(store& home, std::span<const std::string> keys, const weft::tcp_stream& connection,
                      budget::charge& held)
    : home_(home), keys_(keys), connection_(connection), held_(held) {
  const std::lock_guard guard(home.lock_);
  const auto ready = std::ranges::find_if(keys, [&](const std::string& key) { return home.find(key) != nullptr; });
  if (ready != keys.end()) {
    serve(*ready);
    return;
  }
  for (const std::string& key : keys) {
    std::list<waiter*>& line = home.waiters_[key];
    places_.push_back(line.insert(line.end(), this));
  }
}

void store::waiter::serve(const std::string& key) {
  if (entry& found = home_.find_or_add(key); found.list) {
    home_.record({"LPOP", key});
    resp::add_number(answer.text, '*', 2);
    resp::add_text(answer.text, key);
    home_.pop_front(key, found, 1, answer.text);
  } else {
    answer.text = wrong_type;
  }
  // Its client may be stalled on earlier replies.
  if (answer.text.size() > budget::allowance) held_.add(answer.text.size());
  answer.position = home_.position_;
  served.set();
}

void store::waiter::unlink() {
  for (auto key = keys_.begin(); const auto place : std::exchange(places_, {})) {
    const auto line = home_.waiters_.find(*key++);
    line->second.erase(place);
    if (line->second.empty()) home_.waiters_.erase(line);
  }
}

void store::waiter::leave() {
  const std::lock_guard guard(home_.lock_);
  unlink();
}
