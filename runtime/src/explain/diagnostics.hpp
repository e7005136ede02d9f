#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <weft/clock.hpp>
#include <weft/detail/atomic.hpp>
#include <weft/detail/linked_list.hpp>

namespace weft::detail {

struct fiber;
class monitor;
class scheduler;
class stack_use;
class trace;

/// Whatever a runtime's settings ask to be watched. The scheduler tells only this and the census of events.
class diagnostics {
 public:
  /// Reads only the settings of `pool`. Throws std::invalid_argument if the trace can't be written.
  explicit diagnostics(scheduler& pool);
  ~diagnostics();

  /// Once the workers have started. Throws std::system_error.
  void start();
  /// Before they end.
  void stop() noexcept;
  /// For the exit of the process, which a report that is stuck may hold up until `limit`.
  void freeze(clock::time_point limit) noexcept;
  /// The trace and the report of stack use, if they were asked for.
  void write_reports() noexcept;
  /// Logs a dump, and writes the reports.
  void tell_all() noexcept;

  /// Workers send the next four events only if this is true.
  bool sees_turns() const noexcept { return trace_ || stack_use_; }
  void turn_begins(std::size_t worker, fiber& next) noexcept;
  /// `new_id` is that of a fiber that started in the turn, or zero. `ended` is one that ended in it, or null.
  void turn_ends(std::size_t worker, std::uint64_t new_id, const fiber* ended) noexcept;
  void renamed(std::size_t worker, const fiber& self) noexcept;
  void woke(fiber& woken) const noexcept;

  void worker_woke() noexcept {
    if (watches_stalls_) resume_watch();
  }

  scheduler& pool() const noexcept { return pool_; }
  /// write_reports() for each runtime that is left.
  static void report_at_exit() noexcept;
  static void reset_after_fork() noexcept;

  std::mutex pausing;  // held while the workers are paused
  list_hook<diagnostics> hook;

 private:
  void resume_watch() noexcept;

  scheduler& pool_;
  const bool watches_stalls_;
  atomic<bool> has_reported_at_exit_{false};
  std::unique_ptr<trace> trace_;
  std::unique_ptr<stack_use> stack_use_;
  std::unique_ptr<monitor> monitor_;
};

}  // namespace weft::detail
