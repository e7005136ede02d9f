#include <weft/task.hpp>

namespace weft::detail {

task_record::~task_record() {
  if (error_) log_uncollected("a task", error_);
}

void task_record::finish() noexcept {
  if (child.child_ended()) delete this;
}

void task_record::collect() {
  if (collected_.exchange(true, relaxed)) misuse("a second get() on one task");
  child.wait();
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void task_record::release() noexcept {
  if (child.cancel_and_wait()) delete this;
}

void task_record::detach() noexcept {
  if (child.detach()) delete this;
}

}  // namespace weft::detail
