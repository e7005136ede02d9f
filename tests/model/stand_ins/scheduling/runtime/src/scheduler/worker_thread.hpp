// A model's threads never end, so they already do what this one adds.
#pragma once

#include "runtime/src/base/named_thread.hpp"

namespace weft::detail {

struct worker_thread : named_thread {
  bool is_working() const { return joinable(); }
  bool try_finish() { return slot_->has_ended.has_rung() && (join(), true); }
  void join() {
    if (joinable()) named_thread::join();
  }
};

}  // namespace weft::detail
