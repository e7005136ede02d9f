#include "store.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <mutex>

namespace {

constexpr std::string_view wrong_type = "-WRONGTYPE the key holds another kind of value\r\n";
constexpr std::string_view no_value = "$-1\r\n";

std::int64_t ms_since_1970() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now()).time_since_epoch().count();
}

// Zero if it makes no sense.
std::int64_t expiry_of(const std::string& unit, const std::string& amount) {
  const std::int64_t count = resp::to_integer(amount).value_or(0);
  // The log has every expiry in this form, so it must take whatever the others come to.
  if (boost::iequals(unit, "PXAT")) return std::max<std::int64_t>(count, 0);
  if (count <= 0 || count > INT64_MAX / 2000) return 0;
  if (boost::iequals(unit, "EX")) return ms_since_1970() + 1000 * count;
  return boost::iequals(unit, "PX") ? ms_since_1970() + count : 0;
}

}  // namespace

store::store(const std::string& log_path) {
  entries_.max_load_factor(0.3F);  // each step along a bucket is a cache miss
  if (!log_path.empty())
    log_ = std::make_unique<append_log>(log_path, [&](resp::command& logged) {
      std::string answer;
      if (!logged.empty()) dispatch(logged, answer);
      if (answer.starts_with('-'))
        throw std::runtime_error(log_path + " has a command that fails: " + answer.substr(1));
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
  dispatch(command, out.text);
  out.position = position_;
}

void store::dispatch(resp::command& command, std::string& out) {
  struct handler {
    std::string_view name;
    std::size_t fewest_words, most_words;
    void (store::*call)(resp::command&, std::string&);
  };
  static constexpr handler handlers[] = {{"GET", 2, 2, &store::get},
                                         {"SET", 3, 5, &store::set},
                                         {"INCR", 2, 2, &store::incr},
                                         {"DEL", 2, SIZE_MAX, &store::del},
                                         {"RPUSH", 3, SIZE_MAX, &store::rpush},
                                         {"LPOP", 2, 2, &store::lpop}};
  const handler* const found = std::ranges::find(handlers, command[0], &handler::name);
  if (found == std::end(handlers)) {
    out += "-ERR unknown command, or wrong number of arguments\r\n";
  } else if (command.size() < found->fewest_words || command.size() > found->most_words) {
    out += "-ERR wrong number of arguments for " + command[0] + "\r\n";
  } else {
    (this->*found->call)(command, out);
  }
}

void store::get(resp::command& command, std::string& out) {
  const entry* const found = find(command[1]);
  found && !found->list ? resp::add_text(out, found->text) : void(out += found ? wrong_type : no_value);
}

void store::set(resp::command& command, std::string& out) {
  const std::int64_t expiry = command.size() == 5 ? expiry_of(command[3], command[4]) : 0;
  if (expiry == 0 && command.size() > 3) return void(out += "-ERR expected EX, PX or PXAT and a time above zero\r\n");
  expiry == 0 ? record(command) : record({"SET", command[1], command[2], "PXAT", std::to_string(expiry)});
  entry& changed = find_or_add(command[1]);
  // A key's first buffer tends to lie beside its entry, where it is cheaper to read. So a small one is kept while it
  // suits. A large one would gain nothing, and be copied under the lock.
  const std::size_t size = command[2].size(), room = changed.text.capacity();
  const bool suits = size <= room && room <= 2 * size && room <= 1024;
  suits ? void(changed.text = command[2]) : changed.text.swap(command[2]);
  changed.list.reset();
  set_expiry(command[1], changed, expiry);
  out += "+OK\r\n";
}

void store::incr(resp::command& command, std::string& out) {
  const entry* const found = find(command[1]);
  if (found && found->list) return void(out += wrong_type);
  const std::int64_t before = found ? resp::to_integer(found->text).value_or(INT64_MAX) : 0;
  if (before == INT64_MAX) return void(out += "-ERR value is not an integer or out of range\r\n");
  record(command);
  find_or_add(command[1]).text = std::to_string(before + 1);
  resp::add_number(out, ':', before + 1);
}

void store::del(resp::command& command, std::string& out) {
  std::int64_t count = 0;
  for (const std::string& key : std::span(command).subspan(1))
    if (find(key)) erase(key), ++count;
  if (count != 0) record(command);
  resp::add_number(out, ':', count);
}

void store::rpush(resp::command& command, std::string& out) {
  if (const entry* const found = find(command[1]); found && !found->list) return void(out += wrong_type);
  record(command);
  auto& list = find_or_add(command[1]).list;
  if (!list) list = std::make_unique<std::deque<std::string>>();
  std::ranges::move(std::span(command).subspan(2), std::back_inserter(*list));
  resp::add_number(out, ':', std::ssize(*list));
  wake_first_watch(command[1]);
}

void store::lpop(resp::command& command, std::string& out) {
  entry* const found = find(command[1]);
  found && found->list ? pop_front(command[1], *found, out) : void(out += found ? wrong_type : no_value);
}

void store::pop_front(const std::string& key, entry& from, std::string& out) {
  record({"LPOP", key});
  resp::add_text(out, from.list->front());
  from.list->pop_front();
  if (from.list->empty()) erase(key);
}

bool store::pop(std::span<const std::string> keys, reply& out) {
  const std::lock_guard guard(lock_);
  const auto key = std::ranges::find_if(keys, [this](const std::string& each) { return find(each) != nullptr; });
  if (key == keys.end()) return false;
  if (entry& found = entries_.find(*key)->held; found.list) {
    resp::add_number(out.text, '*', 2);
    resp::add_text(out.text, *key);
    pop_front(*key, found, out.text);
  } else {
    out.text += wrong_type;
  }
  out.position = position_;
  return true;
}

void store::wake_first_watch(const std::string& key) {
  if (const auto line = watches_.find(key); line != watches_.end()) line->second.front()->may_pop.set();
}

store::list_watch::list_watch(store& home, std::span<const std::string> keys) : home_(home), keys_(keys) {
  const std::lock_guard guard(home.lock_);
  for (const std::string& key : keys) {
    std::list<list_watch*>& line = home.watches_[key];
    places_.push_back(line.insert(line.end(), this));
  }
}

// Whatever it leaves behind is for the next in line.
store::list_watch::~list_watch() {
  const std::lock_guard guard(home_.lock_);
  for (auto place = places_.begin(); const std::string& key : keys_) {
    const auto line = home_.watches_.find(key);
    line->second.erase(*place++);
    if (line->second.empty()) home_.watches_.erase(line);
    if (home_.entries_.count(key) != 0) home_.wake_first_watch(key);
  }
}
