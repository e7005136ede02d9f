// For calls that would hold up a worker: they run on a pool of plain threads while the fiber parks.
//
//   std::string hash = weft::blocking([&] { return slow_password_hash(password); });
#pragma once

#include <exception>
#include <functional>
#include <type_traits>
#include <utility>
#include <weft/detail/inheritance.hpp>
#include <weft/detail/linked_list.hpp>
#include <weft/detail/outcome.hpp>
#include <weft/detail/wait_list.hpp>
#include <weft/result.hpp>

namespace weft {
namespace detail {

/// One call for the pool. Apart from run(), the pool's lock guards it.
class blocking_job {
 public:
  blocking_job() = default;
  blocking_job(const blocking_job&) = delete;
  blocking_job& operator=(const blocking_job&) = delete;
  virtual ~blocking_job() = default;

  virtual void run() noexcept = 0;

  list_hook<blocking_job> hook;
  inheritance values;  // for run()

 private:
  friend class blocking_pool;
  friend class shared_job;
  enum class stage : std::uint8_t { queued, running, abandoned, done };

  stage progress_ = stage::queued;
  bool is_shared_ = false;
  wait_list caller_;
};

/// Keeps what `F` returns or throws, and carries `errno` there and back.
template <class F>
class blocking_call final : public blocking_job {
 public:
  using value_type = std::invoke_result_t<F>;

  explicit blocking_call(F&& f) : f_(std::forward<F>(f)) {}

  void run() noexcept override {
    *errno_address() = error_number_;
    try {
      outcome_.store_result_of([this]() -> value_type { return std::invoke(std::forward<F>(f_)); });
    } catch (...) {
      error_ = std::current_exception();
    }
    error_number_ = *errno_address();
  }

  value_type take() {
    *errno_address() = error_number_;
    if (error_) std::rethrow_exception(error_);
    return outcome_.take();
  }

 private:
  F f_;
  outcome<value_type> outcome_;
  std::exception_ptr error_;
  int error_number_ = *errno_address();
};

/// Returns once `work` has run. A plain thread runs it itself. It fails, and `work` has not run, if no thread can be
/// started, or if `can_interrupt` and an interrupt comes before the start.
result<void> run_blocking(blocking_job& work, const char* action, bool can_interrupt) noexcept;

}  // namespace detail

/// Calls `f()` on the runtime's blocking pool, and returns its value or rethrows its exception. `errno` comes back
/// too. It is not interruptible, so `f` may refer to the caller's variables. It starts with no fiber_local set, but
/// sees the caller's `inherited` values, and what it spawns runs on the caller's runtime. On a plain thread it just
/// calls `f`. Throws std::system_error if the pool has no thread and can't start one.
template <std::invocable F>
std::invoke_result_t<F> blocking(F&& f) {
  detail::blocking_call<F&&> call(std::forward<F>(f));
  if (const result<void> ran = detail::run_blocking(call, "blocking call", false); !ran)
    throw std::system_error(ran.error(), "weft: can't start a thread for a blocking call");
  return call.take();
}

}  // namespace weft
