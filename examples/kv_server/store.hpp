// The keys, under one lock, so that the log has the changes in the order in which they were made.
#pragma once

#include <boost/multi_index/hashed_index.hpp>
#include <boost/multi_index/member.hpp>
#include <boost/multi_index_container.hpp>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <weft/weft.hpp>

#include "append_log.hpp"
#include "resp.hpp"

/// A reply that must wait until the log is durable up to `position`. A read's does too, or it could show a change that
/// a crash then undoes.
struct reply {
  std::string text;
  std::uint64_t position = 0;
};

class store {
 public:
  /// With an empty path, nothing is saved.
  explicit store(const std::string& log_path);

  /// The command's name is in capitals.
  void execute(resp::command& command, reply& out);
  /// Takes the first element of the first of those lists that has one. Returns false if none has.
  bool pop(std::span<const std::string> keys, reply& out);
  weft::result<void> await_durable(std::uint64_t position) {
    return log_ ? log_->await_durable(position) : weft::result<void>();
  }

  /// A place in line for some lists. It is only told to try, so a client that has gone takes nothing with it.
  class list_watch {
   public:
    list_watch(store& home, std::span<const std::string> keys);
    list_watch(const list_watch&) = delete;
    list_watch& operator=(const list_watch&) = delete;
    ~list_watch();

    weft::event may_pop;

   private:
    store& home_;
    std::span<const std::string> keys_;
    std::vector<std::list<list_watch*>::iterator> places_;
  };

 private:
  struct entry {
    std::string text;
    std::unique_ptr<std::deque<std::string>> list;  // null for a text, and never empty
    std::int64_t expires_at = 0;                    // in ms since 1970, or zero
  };
  struct slot {
    std::string key;
    mutable entry held;
  };
  // Its buckets point to their first entry. Those of std::unordered_map point to the one before, which costs every
  // lookup one more cache miss.
  using by_key = boost::multi_index::hashed_unique<boost::multi_index::member<slot, std::string, &slot::key>,
                                                   std::hash<std::string>>;

  void dispatch(resp::command& command, std::string& out);
  void get(resp::command& command, std::string& out);
  void set(resp::command& command, std::string& out);
  void incr(resp::command& command, std::string& out);
  void del(resp::command& command, std::string& out);
  void rpush(resp::command& command, std::string& out);
  void lpop(resp::command& command, std::string& out);
  void pop_front(const std::string& key, entry& from, std::string& out);

  entry* find(const std::string& key);
  entry& find_or_add(const std::string& key);
  void erase(const std::string& key);
  void set_expiry(const std::string& key, entry& changed, std::int64_t when);
  void remove_expired();
  void wake_first_watch(const std::string& key);
  template <class Texts = std::initializer_list<std::string_view>>
  void record(const Texts& command);

  weft::mutex lock_;
  boost::multi_index_container<slot, boost::multi_index::indexed_by<by_key>> entries_;
  std::set<std::pair<std::int64_t, std::string>> by_expiry_;
  std::unordered_map<std::string, std::list<list_watch*>> watches_;
  bool is_replaying_ = true;
  std::string record_;
  std::uint64_t position_ = 0;
  std::unique_ptr<append_log> log_;
  weft::task<> sweeper_;
};
