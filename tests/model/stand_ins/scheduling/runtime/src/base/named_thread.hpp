// Relacy's threads all exist from the start, so a new thread is one of them that had nothing to do.
#pragma once

#include "tests/model/model.hpp"

namespace weft::detail {

/// A model has one of these.
struct model_threads {
  struct slot {
    wakeup_fd starts, has_ended;
    std::function<void()> body;
  };

  model_threads() { all = this; }

  void serve(unsigned self) {
    for (slot& own = slots.at(self); own.starts.await() && own.body; own.has_ended.ring()) own.body();
  }
  void dismiss() {
    for (slot& each : slots) each.starts.ring();
  }

  static inline model_threads* all;
  std::array<slot, most_threads> slots;
};

class named_thread {
 public:
  static sigset_t mask_of_caller() { return {}; }
  static sigset_t every_signal() { return {}; }

  void start(const std::string& /*name*/, const sigset_t& /*blocked*/, std::function<void()> body) {
    slot_ = &*std::ranges::find_if(model_threads::all->slots, [](const auto& each) { return !each.body; });
    slot_->body = std::move(body);
    slot_->starts.ring();
  }
  void join() {
    slot_->has_ended.await();
    std::exchange(slot_, nullptr)->body = nullptr;
  }

  bool joinable() const { return slot_ != nullptr; }
  pthread_t handle() { return {}; }

 private:
  model_threads::slot* slot_ = nullptr;
};

}  // namespace weft::detail
