#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>
#include <weft/stats.hpp>

#include "runtime/src/scheduler/worker.hpp"
#include "runtime/src/scheduler/worker_thread.hpp"
#include "runtime/src/settings/cpu_claims.hpp"

namespace weft::detail {

/// A runtime's workers and their threads: the fixed pool, and after it the spares. A spare that retires gives up
/// its descriptors and leaves its thread. Its record and that thread stay, because fibers still point to them, and
/// serve the next.
class roster {
 public:
  /// Makes the fixed workers. `body` is what each thread does. Throws std::system_error.
  roster(shared_state& shared, std::function<void(worker&)> body);

  // For any thread.

  std::span<const std::unique_ptr<worker>> all() const noexcept {
    return {workers_.data(), shared_.crew.members().size()};
  }
  spare_stats spares() const noexcept;

  // For the runtime's start and end, when there is no watcher.

  /// Throws std::system_error.
  void start_fixed_pool();
  void join_all() noexcept;

  // For the watcher.

  bool has_thread(std::size_t index) const noexcept { return threads_[index].is_working(); }
  pthread_t thread_of(std::size_t index) noexcept { return threads_[index].handle(); }
  /// Recalls a spare that is off duty, or else starts one. Returns false if none is left. Throws std::exception.
  bool call_spare();
  void dismiss_spare(std::size_t index) noexcept;
  /// Clears up after the spares that have retired. Returns whether one has yet to leave its thread.
  bool join_retired() noexcept;

 private:
  worker& add_worker();
  void start_spare(std::size_t index);

  shared_state& shared_;
  const std::function<void(worker&)> body_;
  const sigset_t blocked_signals_ = named_thread::mask_of_caller();
  const cpu_claims cpus_{shared_.crew.settings()};
  std::vector<std::unique_ptr<worker>> workers_;  // these two have room for all from the start
  std::vector<worker_thread> threads_;
  counter spares_started_, spares_joined_, spares_on_duty_;
};

}  // namespace weft::detail
