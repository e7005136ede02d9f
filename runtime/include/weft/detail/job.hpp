#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>
#include <weft/detail/runnable.hpp>
#include <weft/detail/uncollected.hpp>
#include <weft/options.hpp>

namespace weft::detail {

class scheduler;

/// A fiber that hasn't started: its closure and a few words, with no stack.
class job : public runnable {
 public:
  job() noexcept : runnable(false) {}
  job(const job&) = delete;
  job& operator=(const job&) = delete;
  virtual ~job() = default;

  // NOLINTBEGIN(misc-new-delete-overloads): the sized form is the match, and would lose to an unsized one.
  static void* operator new(std::size_t size);
  static void operator delete(void* block, std::size_t size) noexcept;
  // NOLINTEND(misc-new-delete-overloads)
  static void* operator new(std::size_t size, std::align_val_t alignment) { return ::operator new(size, alignment); }
  static void operator delete(void* block, std::align_val_t alignment) noexcept { ::operator delete(block, alignment); }

  /// The body. Nothing between here and the base of the stack catches or is noexcept, so an exception that escapes
  /// terminates the program with the thrower still on the stack.
  virtual void run() = 0;
  /// Called on the fiber after run(). Tells whoever waits, and gives up the record.
  virtual void finish() noexcept { delete this; }

  /// In `priority`, until it is submitted: it is to get that of its spawner.
  static constexpr std::uint8_t spawners_priority = priority_count;

  std::uint32_t stack_kib = 0;   // zero: the runtime's size
  const void* origin = nullptr;  // the code that spawned it
};

template <class F, class... Args>
concept fiber_body = std::is_invocable_v<std::decay_t<F>, std::decay_t<Args>...>;

template <class F, class... Args>
using body_result = std::invoke_result_t<std::decay_t<F>, std::decay_t<Args>...>;

/// Decay-copies a function and its arguments, as std::thread does.
template <class F, class... Args>
auto bind_body(F&& f, Args&&... args) {
  return [body = std::decay_t<F>(std::forward<F>(f)),
          ... bound = std::decay_t<Args>(std::forward<Args>(args))]() mutable -> decltype(auto) {
    return std::invoke(std::move(body), std::move(bound)...);
  };
}

template <class F, class... Args>
using bound_body = decltype(bind_body(std::declval<F>(), std::declval<Args>()...));

/// Empties an optional on the way out of a scope, so that a fiber's captures are gone before anyone learns of its end.
template <class T>
struct reset_on_exit {
  std::optional<T>& slot;
  ~reset_on_exit() { slot.reset(); }
};

/// The job of `go`: nobody waits for it.
template <class Body>
class free_job final : public job {
 public:
  template <class... Parts>
  explicit free_job(std::in_place_t, Parts&&... parts) : body_(bind_body(std::forward<Parts>(parts)...)) {}
  void run() override { call_and_drop("a fiber", body_); }

 private:
  Body body_;
};

/// The calling fiber's scheduler, or for a plain thread the default one.
scheduler& current_scheduler();

/// Destroys the calling fiber's locals and takes it out of `live_fibers` a moment early, so that whoever it is about to
/// wake finds neither. It must not wait again.
void end_own_life() noexcept;

/// Queues `work`, or starts it. If it throws, the caller still owns the job. The return address is taken for the
/// job's origin, so every function between the user's code and this one is always inlined.
void submit(scheduler& target, job& work, bool child_first);
void submit(scheduler& target, job& work, const fiber_options& how);

/// Queues a new `Job`, which from then on disposes of itself.
template <class Job, class... Parts>
[[gnu::always_inline]] inline Job* start_job(scheduler& target, const fiber_options& how, Parts&&... parts) {
  auto work = std::make_unique<Job>(std::forward<Parts>(parts)...);
  if (how.name.empty() && how.stack_size == 0 && !how.priority && !how.own_thread) {
    submit(target, *work, how.child_first);
  } else {
    submit(target, *work, how);
  }
  return work.release();
}

}  // namespace weft::detail
