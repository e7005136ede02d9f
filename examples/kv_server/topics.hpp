// PUBLISH and SUBSCRIBE. Each subscriber has one inbox for all of its topics, so it gets their messages in order, and
// no other topic can crowd them out.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <weft/weft.hpp>

class topics {
 public:
  struct message {
    std::size_t bytes() const { return sizeof(message) + topic.size() + text.size(); }

    std::string topic, text;
  };
  using shared_message = std::shared_ptr<const message>;

  class listener {
   public:
    explicit listener(topics& all) : all_(all) {}
    listener(const listener&) = delete;
    listener& operator=(const listener&) = delete;
    ~listener() {
      while (!own_.empty()) remove(std::string(*own_.begin()));
    }

    void add(const std::string& topic) {
      const std::lock_guard guard(all_.lock_);
      own_.insert(topic);
      all_.audiences_[topic].insert(this);
    }
    void remove(const std::string& topic) {
      const std::lock_guard guard(all_.lock_);
      own_.erase(topic);
      if (auto& audience = all_.audiences_[topic]; audience.erase(this), audience.empty()) all_.audiences_.erase(topic);
    }
    const std::set<std::string>& own() const { return own_; }

    /// Never waits. One that is too far behind gets nothing more, and finds its inbox closed.
    bool deliver(const shared_message& sent) {
      if (bytes_behind_.fetch_add(sent->bytes()) > most_bytes_behind) inbox.close();
      return inbox.try_send(sent).has_value();
    }
    void has_taken(const message& taken) { bytes_behind_ -= taken.bytes(); }

    const weft::channel<shared_message> inbox{weft::unbounded};

   private:
    static constexpr std::size_t most_bytes_behind = 16 << 20;

    topics& all_;
    std::set<std::string> own_;
    std::atomic<std::size_t> bytes_behind_ = 0;
  };

  /// Returns how many will get it.
  std::int64_t publish(std::string topic, std::string text) {
    const auto sent = std::make_shared<const message>(std::move(topic), std::move(text));
    const std::lock_guard guard(lock_);
    std::int64_t count = 0;
    if (const auto audience = audiences_.find(sent->topic); audience != audiences_.end())
      for (listener* each : audience->second) count += each->deliver(sent) ? 1 : 0;
    return count;
  }

 private:
  weft::mutex lock_;
  std::unordered_map<std::string, std::set<listener*>> audiences_;
};
