#pragma once

#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/src/dispatch/worker_handle.hpp"
#include "runtime/src/fiber/move_check.hpp"
#include "runtime/src/settings/library_names.hpp"

namespace weft::detail {

/// The part of a rescue that takes hooked calls away from a stuck worker. Such a call pins its fiber, because C code
/// keeps the address of `errno`. A fiber that has lost that pin mends those addresses itself, when its wait ends.
class call_mover {
 public:
  explicit call_mover(shared_state& shared) : shared_(shared), obstacles_(shared.capacity()) {}

  /// Each wait is judged once.
  void move_calls_of(worker_handle& stuck) noexcept {
    runnable_list calls = stuck.queue().take_from_inboxes([](const runnable& item) {
      const auto& queued = static_cast<const fiber&>(item);
      return queued.machine.is_saved() && queued.hooked_call == call_stage::waiting;
    });
    if (calls.empty()) return;
    const std::string_view movable = shared_.settings().movable_libraries;
    move_check check({movable, names_library(movable, "program"), stuck.distance_to_thread_locals()});
    while (auto* const queued = static_cast<fiber*>(calls.pop())) {
      judge(*queued, check, obstacles_[stuck.index()]);
      if (queued->hooked_call == call_stage::moved) {
        queued->pins = 0;
        stuck.count_moved_call();
        shared_.send(*queued, stuck.index());
      } else {
        stuck.send_to_inbox(*queued);
      }
    }
    stuck.wake_thread();  // a spare may be free to retire now
  }

  /// Why the last call that had to stay on that worker did so.
  std::string_view obstacle_on(std::size_t worker) const noexcept { return obstacles_[worker]; }
  void forget(std::size_t worker) noexcept { obstacles_[worker].clear(); }

 private:
  static void judge(fiber& queued, move_check& check, std::string& last_obstacle) noexcept try {
    const std::string_view obstacle = check.obstacle_for(queued);
    if (!obstacle.empty()) last_obstacle = obstacle;
    queued.hooked_call = obstacle.empty() ? call_stage::moved : call_stage::tied;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next rescue tries again.
  }

  shared_state& shared_;
  std::vector<std::string> obstacles_;
};

}  // namespace weft::detail
