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

#include "budget.hpp"
#include "resp.hpp"

class topics {
 public:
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
    bool deliver(const shared_parcel& message) {
      if (bytes_behind_.fetch_add(cost_of(*message)) > most_bytes_behind) inbox.close();
      return inbox.try_send(message).has_value();
    }
    void has_taken(const parcel& message) { bytes_behind_ -= cost_of(message); }
    bool lags() const { return bytes_behind_ > budget::allowance; }

    const weft::channel<shared_parcel> inbox{weft::unbounded};

   private:
    static constexpr std::size_t most_bytes_behind = 16 << 20;

    topics& all_;
    std::set<std::string> own_;
    std::atomic<std::size_t> bytes_behind_ = 0;
  };

  struct delivery {
    std::int64_t receivers = 0;
    bool any_lags = false;
  };

  explicit topics(budget& memory) : memory_(memory) {}

  delivery publish(const std::string& topic, std::string_view text) {
    std::string encoded;
    resp::add_texts(encoded, {"message", topic, text});
    const auto message = std::make_shared<parcel>(memory_, std::move(encoded));
    const std::lock_guard guard(lock_);
    const auto audience = audiences_.find(topic);
    if (audience == audiences_.end()) return {};
    message->held.add(cost_of(*message) + audience->second.size() * sizeof(shared_parcel));
    delivery made;
    for (listener* each : audience->second)
      if (each->deliver(message)) made = {made.receivers + 1, made.any_lags || each->lags()};
    return made;
  }

 private:
  static std::size_t cost_of(const parcel& message) { return sizeof(parcel) + message.bytes.capacity(); }

  budget& memory_;
  weft::mutex lock_;
  std::unordered_map<std::string, std::set<listener*>> audiences_;
};
