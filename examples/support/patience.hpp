#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <mutex>
#include <stop_token>
#include <weft/deadline.hpp>

/// How long a connection waits for its client. The time bounds a whole exchange, so a client that sends a byte now and
/// then can't hold on to the fiber. When the server drains, only the wait between requests is cut short.
class patience {
 public:
  patience(std::chrono::milliseconds timeout, const std::stop_token& draining)
      : timeout_(timeout), limit_(timeout), draining_(draining), on_drain_(draining, [this] {
          const std::lock_guard guard(lock_);
          if (is_idle_) limit_.reset(last_call());
        }) {}

  /// `so_far` is how long the client has been silent already.
  void await_request(weft::clock::duration so_far = {}) {
    const std::lock_guard guard(lock_);
    is_idle_ = true;
    limit_.reset(is_draining() ? last_call() : timeout_ - so_far);
  }

  void begin_request() {
    const std::lock_guard guard(lock_);
    is_idle_ = false;
    limit_.reset(timeout_);
  }

  bool has_run_out() const { return limit_.expired(); }
  bool is_draining() const { return draining_.stop_requested(); }

 private:
  // A request may be on its way, and closing at once would lose it.
  std::chrono::milliseconds last_call() const {
    return std::min<std::chrono::milliseconds>(timeout_, std::chrono::seconds(1));
  }

  const std::chrono::milliseconds timeout_;
  weft::deadline limit_;
  std::mutex lock_;  // nothing waits under it
  bool is_idle_ = true;
  const std::stop_token draining_;
  const std::stop_callback<std::function<void()>> on_drain_;
};
