#pragma once

#include <functional>
#include <memory>
#include <span>
#include <thread>
#include <vector>
#include <weft/runtime.hpp>

#include "runtime/src/blocking/blocking_pool.hpp"
#include "runtime/src/scheduler/shared_state.hpp"
#include "runtime/src/scheduler/worker.hpp"

namespace weft::detail {

/// What the layers above decide about a runtime.
struct runtime_plan {
  resolved_settings settings;
  /// Called before any worker exists.
  std::unique_ptr<observer> (*make_observer)(scheduler&);
  /// What each worker's thread does.
  std::function<void(worker&)> thread_body;
};

/// What a `runtime` is behind its handle: it starts the workers' threads, and ends them.
class scheduler {
 public:
  scheduler(runtime& handle, const runtime_plan& plan);
  /// Every fiber has ended by now.
  ~scheduler();

  runtime& handle() const noexcept { return handle_; }
  const resolved_settings& settings() const noexcept { return shared_.crew.settings(); }
  const options& settings_as_options() const noexcept { return options_; }
  shared_state& shared() noexcept { return shared_; }
  detail::crew& crew() noexcept { return shared_.crew; }
  std::span<const std::unique_ptr<worker>> workers() const noexcept { return workers_; }
  blocking_pool& blocking() const noexcept { return *blocking_; }
  runtime_stats stats();

  /// Cancels every fiber, later ones too, and waits for them.
  void drain() noexcept;
  /// For the exit of the process: stops the workers where they are, at their next switch.
  void freeze() noexcept;
  /// For a simulation whose worker has ended and left fibers behind. Gives back all but their memory; the object must
  /// never be destroyed.
  void abandon() noexcept;
  /// Whether its fibers will never run again.
  bool abandoned() const noexcept { return shared_.state.is_frozen() || shared_.crew.inherited(); }

 private:
  bool is_called_by_own_worker() const noexcept;
  void start_threads(const std::function<void(worker&)>& body);
  void join_threads() noexcept;
  void shut_down() noexcept;

  runtime& handle_;
  shared_state shared_;
  const options options_;
  const std::shared_ptr<blocking_pool> blocking_;
  const std::unique_ptr<observer> observer_;
  std::vector<std::unique_ptr<worker>> workers_;
  std::vector<std::thread> threads_;
};

}  // namespace weft::detail
