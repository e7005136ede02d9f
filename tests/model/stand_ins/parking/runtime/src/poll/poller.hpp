// The kernel's side of one descriptor in an edge-triggered epoll.
#pragma once

#include <sys/epoll.h>

#include "tests/model/model.hpp"

namespace weft::detail {

class shared_state;

class poller {
 public:
  explicit poller(const shared_state& runtime) : runtime_(runtime) {}

  long add(int /*fd*/, std::uint64_t key) {
    loiter(20);
    RL_ASSERT(!is_closed);
    key_ = key;
    if (unread != 0) raise_event();
    return 0;
  }
  void remove(int /*fd*/) { key_ = 0; }
  void forget() {}
  bool was_polled_by_rescuer() const { return false; }
  const shared_state& runtime() const { return runtime_; }

  void receive(int count) { unread += count, raise_event(); }

  static inline bool is_closed;
  int unread = 0;
  std::vector<std::uint64_t> events;  // they outlive their registration, as those that a worker has collected do
  wakeup_fd has_event;

 private:
  void raise_event() {
    if (key_ != 0) events.push_back(key_), has_event.ring();
  }

  const shared_state& runtime_;
  std::uint64_t key_ = 0;
};

}  // namespace weft::detail
