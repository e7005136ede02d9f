#pragma once

#include <functional>
#include <memory>
#include <span>
#include <weft/runtime.hpp>

#include "runtime/src/blocking/blocking_pools.hpp"
#include "runtime/src/blocking/thread_cache.hpp"
#include "runtime/src/scheduler/call_rings.hpp"
#include "runtime/src/scheduler/roster.hpp"
#include "runtime/src/scheduler/shared_state.hpp"
#include "runtime/src/scheduler/watcher.hpp"

namespace weft::detail {

/// What the layers above decide about a runtime.
struct runtime_plan {
  resolved_settings settings;
  /// Called before any worker exists.
  std::unique_ptr<observer> (*make_observer)(scheduler&);
  /// What each worker's thread does.
  std::function<void(worker&)> thread_body;
  /// It then has no watcher, which goes by the real clock, and runs every fiber on its one thread.
  bool is_simulated = false;
};

/// What a `runtime` is behind its handle: it starts the workers and their watcher, and ends them.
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
  /// With every spare that there has ever been.
  std::span<const std::unique_ptr<worker>> workers() const noexcept { return roster_.all(); }
  const blocking_pools& blocking() const noexcept { return blocking_; }
  thread_cache& own_threads() noexcept { return own_threads_; }
  bool is_simulated() const noexcept { return is_simulated_; }
  runtime_stats stats();
  spare_stats spares() const noexcept { return roster_.spares(); }
  clock::duration queue_delay() const noexcept { return watcher_.delays().delay(); }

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
  std::unique_ptr<observer> install_observer(const runtime_plan& plan);
  bool is_called_by_own_worker() const noexcept;
  bool freeze_own_threads() noexcept;
  void join_threads() noexcept;
  void shut_down() noexcept;

  runtime& handle_;
  shared_state shared_;
  options options_;
  const bool is_simulated_;
  const blocking_pools blocking_;
  thread_cache own_threads_{settings()};
  const std::unique_ptr<observer> observer_;
  call_rings rings_{shared_.crew};
  roster roster_;
  watcher watcher_{shared_, roster_};
};

}  // namespace weft::detail
