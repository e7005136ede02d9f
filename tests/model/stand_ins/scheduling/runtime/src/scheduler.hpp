// A runtime's shared parts, without its threads. Fibers come in by a locked queue in the place of concurrentqueue.
#pragma once

#include "runtime/src/settings.hpp"
#include "runtime/src/worker.hpp"

namespace weft::detail {

struct shared_queue : locked_queue {
  runnable_list take(std::size_t /*consumer*/) { return locked_queue::take(1 + rl::rand(2)); }
};

class scheduler {
 public:
  explicit scheduler(std::size_t size) : idle_(size) {
    settings_.workers = size;
    while (workers_.size() < size) workers_.push_back(std::make_unique<worker>(*this, workers_.size(), nullptr));
  }

  const resolved_settings& settings() const { return settings_; }
  std::size_t size() const { return settings_.workers; }
  worker& operator[](std::size_t index) const { return *workers_[index]; }
  idle_workers& idle() { return idle_; }
  shared_queue& shared() { return shared_; }
  locked_queue& starved() { return starved_; }
  diagnostics& observers() { return diagnostics_; }
  pause_gate& gate() { return gate_; }
  std::nullptr_t fibers() { return nullptr; }

  void wake_from_outside(fiber& woken) {
    if (woken.pins) return woken.host->wake_pinned(woken);
    shared_.push(woken);
    call_searcher();
  }
  void call_searcher() {
    if (const std::size_t called = idle_.call_searcher(); called != idle_workers::nobody) workers_[called]->rouse();
  }
  bool has_work_to_steal() const {
    return !shared_.empty() ||
           std::ranges::any_of(workers_, [](const auto& each) { return each->has_work_to_steal(); });
  }

  void halt() {
    halting_ = true;
    for (const auto& each : workers_) each->demand_attention();
  }
  bool halting() const { return halting_; }
  bool wants_attention() const { return halting_; }
  bool stopping() const { return false; }
  void wait_for_stack(job&) {}
  void report_if_drained() {}
  void freeze_if_exiting() {}

 private:
  resolved_settings settings_{};
  bool halting_ = false;
  diagnostics diagnostics_;
  pause_gate gate_;
  idle_workers idle_;
  shared_queue shared_;
  locked_queue starved_;
  std::vector<std::unique_ptr<worker>> workers_;
};

}  // namespace weft::detail
