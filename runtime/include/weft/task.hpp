// The handle of a fiber that has a result.
//
//   weft::task<int> answer = weft::spawn([] { return 6 * 7; });
//   int value = answer.get();
#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>
#include <weft/detail/access.hpp>
#include <weft/detail/job.hpp>
#include <weft/detail/misuse.hpp>
#include <weft/detail/outcome.hpp>
#include <weft/detail/supervisor.hpp>
#include <weft/result.hpp>

namespace weft {
namespace detail {

/// The part of a task's record that doesn't depend on its types. The handle frees it, unless it was detached.
class task_record : public job {
 public:
  explicit task_record(scheduler& target) : child(target, 1) { priority = spawners_priority; }
  ~task_record() override;

  void finish() noexcept final;
  /// Waits for the end, and rethrows what the fiber threw.
  void collect();
  void release() noexcept;
  void detach() noexcept;

  supervisor child;

 protected:
  bool was_collected() const noexcept { return collected_.load(relaxed); }

  inheritance values_ = inheritance::of_caller();
  std::exception_ptr error_;

 private:
  atomic<bool> collected_{false};
};

template <class R>
class task_outcome : public task_record {
 public:
  using task_record::task_record;
  ~task_outcome() override {
    if constexpr (is_result<std::remove_const_t<R>>)
      if (const R* left = value_.peek(); left && !was_collected()) log_if_failed("a task", *left);
  }

  R take() {
    collect();
    return value_.take();
  }

 protected:
  outcome<R> value_;
};

template <class R, class Body>
class task_job final : public task_outcome<R> {
 public:
  task_job(scheduler& target, Body&& body) : task_outcome<R>(target), body_(std::move(body)) {}

  void run() override {
    this->error_ = this->child.run_child(
        this->child, this->values_, [](void* self) { static_cast<task_job*>(self)->call(); }, this);
  }

 private:
  void call() {
    const reset_on_exit<Body> cleanup{body_};
    this->value_.store_result_of(*body_);  // NOLINT(bugprone-unchecked-optional-access): a job runs once.
  }

  std::optional<Body> body_;
};

}  // namespace detail

/// Owns a fiber, as std::jthread owns a thread: destroying the handle, or assigning to it, cancels the fiber and
/// waits for it. An exception or a failed result that nobody collected is logged.
template <class R = void>
class task {
 public:
  task() noexcept = default;
  /// For weft's own use.
  explicit task(detail::task_outcome<R>* record) noexcept : record_(record) {}
  /// Leaves `other` without a fiber.
  task(task&& other) noexcept : record_(std::exchange(other.record_, nullptr)) {}
  /// Cancels the fiber that it had, and waits for it.
  task& operator=(task&& other) noexcept {
    task replaced(std::exchange(record_, std::exchange(other.record_, nullptr)));
    return *this;
  }
  ~task() {
    if (record_) record_->release();
  }

  /// The value or the exception, once. Returns only when the fiber has ended: an interrupt of the caller is passed on
  /// to the fiber, with its reason.
  R get() { return record().take(); }
  /// Waits for the end. An interrupt ends only this wait.
  [[nodiscard]] result<void> join() { return record().child.join(); }
  /// Makes the fiber's interruptible waits fail from now on. A fiber that hasn't started still runs.
  void cancel() noexcept {
    if (record_) record_->child.cancel();
  }
  /// Lets the fiber run on without a handle.
  void detach() noexcept {
    if (record_) std::exchange(record_, nullptr)->detach();
  }

  /// False for a handle that is default-made, moved from or detached.
  bool valid() const noexcept { return record_ != nullptr; }
  /// Whether the fiber has ended.
  bool done() const noexcept { return record().child.done(); }

 private:
  friend struct detail::access;

  detail::supervisor& children() const noexcept { return record().child; }
  detail::task_outcome<R>& record() const noexcept {
    if (!record_) detail::misuse("use of a task that has no fiber: it is default-made, moved from or detached");
    return *record_;
  }

  detail::task_outcome<R>* record_ = nullptr;
};

}  // namespace weft
