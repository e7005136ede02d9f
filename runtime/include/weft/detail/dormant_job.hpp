// A job that waits for a socket or a time before it starts, and so waits without a stack.
//
// Whatever might be a reason to start only *wakes* it, as a timer only pokes a fiber. It then looks, on a stack, at
// what has happened. If that is nothing, it lies down again and lets the stack go.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <weft/detail/job.hpp>
#include <weft/detail/timer.hpp>
#include <weft/detail/wait_list.hpp>
#include <weft/result.hpp>

namespace weft::detail {

class dispatcher;
class supervisor;

struct wake_terms {
  clock::time_point until;
  other_clock_time asked;  // if it is set, `until` is an estimate of it
  bool waits_for_socket = false;
  std::uint64_t socket = 0;  // its entry in the table of descriptors
};

/// A server has one for each quiet connection, so every byte of it counts.
class dormant_job : public job, public timer {
 public:
  /// Throws std::bad_alloc.
  dormant_job(const wake_terms& terms, supervisor* group);
  ~dormant_job() override;

  /// Lays it down, or queues it to do that itself. If it throws, the caller still owns the job. The return address is
  /// taken for the job's origin.
  void submit_to(scheduler& target, const fiber_options& how);
  void run() final;
  void finish() noexcept final;

  // For whoever holds the lock of something that it is listed in.

  // Sequentially consistent: it starts to lie down and then reads its deadline, so it sees a reset or is woken by it.
  void wake(wakeups& woken) noexcept {
    if (stage_.exchange(stage::woken, seq_cst) == stage::asleep) woken.add(*this);
  }
  bool is_woken() const noexcept { return stage_.load(seq_cst) == stage::woken; }
  /// What its wait adds to the count of those that end by themselves.
  std::uint64_t weight() const noexcept;
  /// Where it lay down.
  dispatcher& host() const noexcept { return *host_; }
  /// Zero if it waits only for a time.
  std::uint64_t socket() const noexcept { return socket_; }
  std::string_view name() const noexcept;

 private:
  enum class stage : std::uint8_t { woken, lying_down, asleep };
  struct extras;

  virtual void call(result<void> why) = 0;
  virtual void end() noexcept { delete this; }

  void lie_down(dispatcher& here) noexcept;
  void get_up() noexcept;
  bool finds_reason_to_start() noexcept;
  bool has_time_come() noexcept;
  bool start_because(std::errc why) noexcept;
  clock::time_point deadline() const noexcept;

  atomic<stage> stage_{stage::woken};
  bool is_due_ = false;
  std::uint8_t why_ = 0;        // a std::errc
  dispatcher* host_ = nullptr;  // null while it is listed nowhere
  supervisor* const group_;
  clock::time_point until_;
  const std::uint64_t socket_;
  std::unique_ptr<extras> extras_;

 public:
  list_hook<dormant_job> hook, hook_in_group;
};

/// Starts a new `Job`, which from then on disposes of itself.
template <class Job, class... Parts>
[[gnu::always_inline]] inline void start_dormant(scheduler& target, const fiber_options& how, Parts&&... parts) {
  auto work = std::make_unique<Job>(std::forward<Parts>(parts)...);
  work->submit_to(target, how);
  static_cast<void>(work.release());  // NOLINT(bugprone-unused-return-value): as above.
}

}  // namespace weft::detail
