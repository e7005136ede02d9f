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
#include "budget.hpp"
#include "resp.hpp"

/// A reply that must wait until the log is durable up to `position`. A read's does too, or it could show a change that
/// a crash then undoes.
struct reply {
  std::string text;
  shared_parcel tail;  // follows the text, if there is one
  std::uint64_t position = 0;
};

class store {
 public:
  /// With an empty path, nothing is saved.
  store(const std::string& log_path, budget& memory);

  /// The command's name is in capitals.
  void execute(resp::command& command, reply& out);
  weft::result<void> await_durable(std::uint64_t position) {
    return log_ ? log_->await_durable(position) : weft::result<void>();
  }

  /// A BLPOP. It is served at once if it can be, or else by a later RPUSH, before any other command can take the
  /// element.
  class waiter {
   public:
    waiter(store& home, std::span<const std::string> keys, const weft::tcp_stream& connection, budget::charge& held);
    waiter(const waiter&) = delete;
    waiter& operator=(const waiter&) = delete;
    ~waiter() { leave(); }

    /// From now on `served` and `answer` don't change.
    void leave();

    weft::event served;
    reply answer;

   private:
    friend class store;

    void serve(const std::string& key);
    void unlink();

    store& home_;
    std::span<const std::string> keys_;
    const weft::tcp_stream& connection_;
    budget::charge& held_;
    std::vector<std::list<waiter*>::iterator> places_;
  };

 private:
  struct entry {
    std::string text;
    shared_parcel large;  // instead of a text that is too large to copy for each reader, with its line's end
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

  void dispatch(resp::command& command, reply& out);
  void get(resp::command& command, reply& out);
  void set(resp::command& command, reply& out);
  void incr(resp::command& command, reply& out);
  void del(resp::command& command, reply& out);
  void rpush(resp::command& command, reply& out);
  void lpop(resp::command& command, reply& out);
  void pop_front(const std::string& key, entry& from, std::int64_t count, std::string& out);
  void set_text(entry& changed, std::string& text);
  static void add_value(const entry* found, reply& out);
  static void drop_large(entry& changed);

  entry* find(const std::string& key);
  entry& find_or_add(const std::string& key);
  void erase(const std::string& key);
  void set_expiry(const std::string& key, entry& changed, std::int64_t when);
  void remove_expired();
  void serve_waiters(const std::string& key);
  template <class Texts = std::initializer_list<std::string_view>>
  void record(const Texts& command);

  budget& memory_;
  weft::mutex lock_;
  boost::multi_index_container<slot, boost::multi_index::indexed_by<by_key>> entries_;
  std::set<std::pair<std::int64_t, std::string>> by_expiry_;
  std::unordered_map<std::string, std::list<waiter*>> waiters_;
  bool is_replaying_ = true;
  std::string record_;
  std::uint64_t position_ = 0;
  std::unique_ptr<append_log> log_;
  weft::task<> sweeper_;
};
