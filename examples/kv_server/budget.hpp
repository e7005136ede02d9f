// One limit on the memory that all clients hold: requests that are being read, and replies and messages that are being
// sent. While it is spent, large requests wait, and clients that stall with a part of it are cut.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <weft/weft.hpp>

class budget {
 public:
  /// A request or a reply of up to this size isn't counted, and never waits.
  static constexpr std::size_t allowance = 64 << 10;

  /// A part of the budget, which goes back when this is destroyed.
  class charge {
   public:
    explicit charge(budget& from) : from_(from) {}
    charge(const charge&) = delete;
    charge& operator=(const charge&) = delete;
    ~charge() { clear(); }

    /// For memory that is in use already.
    void add(std::size_t bytes) { bytes_ += bytes, from_.used_ += bytes; }

    /// Clients that each hold a part could wait for each other for ever, so one of those at a time may overdraw.
    weft::result<void> add_when_room(std::size_t bytes, bool holds_a_part) {
      std::unique_lock guard(from_.lock_);
      const weft::result<void> waited = from_.freed_.wait_interruptibly(guard, [&] {
        if (overdraws_ || !from_.is_spent()) return true;
        return overdraws_ = holds_a_part && !std::exchange(from_.is_overdrawn_, true);
      });
      if (waited) add(bytes);
      return waited;
    }

    void clear() {
      const bool was_spent = !empty() && from_.used_.fetch_sub(bytes_.exchange(0)) >= from_.limit_;
      if (!was_spent && !overdraws_) return;
      const std::lock_guard guard(from_.lock_);
      if (std::exchange(overdraws_, false)) from_.is_overdrawn_ = false;
      from_.freed_.notify_all();
    }

    bool empty() const { return bytes_ == 0; }

   private:
    budget& from_;
    std::atomic<std::size_t> bytes_ = 0;
    bool overdraws_ = false;
  };

  explicit budget(std::size_t limit) : limit_(limit) {}

  bool is_spent() const { return used_ >= limit_; }

 private:
  const std::size_t limit_;
  std::atomic<std::size_t> used_ = 0;
  weft::mutex lock_;
  weft::condition_variable freed_;
  bool is_overdrawn_ = false;
};

/// A message or a large value. All clients send it from this one copy, so it is charged once.
struct parcel {
  parcel(budget& from, std::string content) : bytes(std::move(content)), held(from) {}

  const std::string bytes;
  budget::charge held;
};
using shared_parcel = std::shared_ptr<parcel>;
