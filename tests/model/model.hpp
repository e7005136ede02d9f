// What the models share. Each is one translation unit, which includes the shipped source that it checks.
#pragma once

#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// Stands for a thread's sleep in the kernel. Relacy reports a deadlock if nobody ends it.
class doorbell {
 public:
  doorbell() { rings_.init(false, 0, INT_MAX, RL_INFO); }
  doorbell(const doorbell&) = delete;
  ~doorbell() { rings_.deinit(RL_INFO); }

  void ring() { ++unanswered_, rings_.signal(RL_INFO); }
  /// Returns false if it timed out, which it may do at any moment.
  bool await(bool may_time_out = false) {
    if (rings_.wait(false, may_time_out, RL_INFO) != rl::sema_wakeup_reason_success) return false;
    return --unanswered_, true;
  }
  bool has_rung() const { return unanswered_ != 0; }

 private:
  rl::semaphore<doorbell> rings_;
  int unanswered_ = 0;
};

/// Returns the program's status.
template <class... Models>
int check(unsigned schedules) {
  auto passes = [&]<class Model>() {
    rl::test_params params;
    params.iteration_count = schedules;
    params.execution_depth_limit = 50'000;
    return rl::simulate<Model>(params);
  };
  return (passes.template operator()<Models>() && ...) ? 0 : 1;
}

}  // namespace weft::detail
