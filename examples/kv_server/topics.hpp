// PUBLISH and SUBSCRIBE. All topics share one broadcast, so a subscriber gets their messages in one order, and skips
// those of other topics.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <weft/weft.hpp>

class topics {
 public:
  struct message {
    std::string topic, text;
  };
  using shared_message = std::shared_ptr<const message>;

  static constexpr std::size_t most_behind = 16'384;

  /// Returns how many will get it.
  std::int64_t publish(std::string topic, std::string text) {
    const std::lock_guard guard(lock_);
    const auto found = audiences_.find(topic);
    if (found == audiences_.end()) return 0;
    messages_.send(std::make_shared<const message>(std::move(topic), std::move(text)));
    return found->second;
  }

  class listener {
   public:
    explicit listener(topics& all) : feed(all.messages_.subscribe()), all_(all) {}
    listener(const listener&) = delete;
    listener& operator=(const listener&) = delete;
    ~listener() {
      while (!own_.empty()) remove(std::string(*own_.begin()));
    }

    void add(const std::string& topic) {
      const std::lock_guard guard(all_.lock_);
      if (own_.insert(topic).second) ++all_.audiences_[topic];
    }
    void remove(const std::string& topic) {
      const std::lock_guard guard(all_.lock_);
      if (own_.erase(topic) != 0 && --all_.audiences_[topic] == 0) all_.audiences_.erase(topic);
    }
    const std::set<std::string>& own() const { return own_; }

    weft::subscription<shared_message> feed;

   private:
    topics& all_;
    std::set<std::string> own_;
  };

 private:
  weft::mutex lock_;
  std::unordered_map<std::string, std::int64_t> audiences_;
  const weft::broadcast<shared_message> messages_{most_behind};
};
