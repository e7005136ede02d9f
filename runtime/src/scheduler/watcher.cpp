#include "runtime/src/scheduler/watcher.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "runtime/src/base/call_filter.hpp"
#include "runtime/src/base/kernel_scheduling.hpp"
#include "runtime/src/fiber/thread_registry.hpp"
#include "runtime/src/scheduler/look_period.hpp"
#include "runtime/src/scheduler/rescue.hpp"

namespace weft::detail {
namespace {

// A longer gap between two looks means that the process was stopped, and is not the fault of any fiber.
constexpr clock::duration longest_gap = std::chrono::milliseconds(100);

// Nobody else could run the fibers of a lone worker. It is rescued only to learn whether any are ready.
constexpr clock::duration lone_worker_rescued_after = std::chrono::seconds(1);

// The hook counts the calls that it sees.
void count_unhooked_block(dispatcher& blocked) noexcept {
  const auto alive = blocked.crew().fibers().hold();
  if (const fiber* culprit = blocked.running(); culprit && !culprit->waiting_for.load(relaxed))
    blocked.count_blocked_call();
}

}  // namespace

void watcher::start() try {
  // A program that sends its signals to certain threads doesn't know of this one.
  thread_.start("weft-watcher", named_thread::every_signal(), [this, may_ask = !may_be_filtered()] {
    if (may_ask) ask_for_short_kernel_slices();  // for the spares too, which inherit them
    has_started_.store(true, release);
    run();
  });
  // The program may go on to install a filter on all its threads. Acquire: pairs with the release above.
  for (backoff delay; !has_started_.load(acquire);) delay.pause();
} catch (const std::system_error& error) {
  throw std::system_error(error.code(), "weft: can't start the thread that watches the workers");
}

void watcher::stop() noexcept {
  if (!thread_.joinable()) return;
  is_stopping_.exchange(true, seq_cst);
  shared_.alarm.ring();
  thread_.join();
}

void watcher::run() noexcept {
  thread_registry::add_this_thread();
  look_period period;
  std::uint64_t turns = 0;
  for (clock::time_point last_look = clock::now();;) {
    const std::uint32_t rings = shared_.alarm.rings();
    if (is_stopping_.load(seq_cst)) return;
    if (shared_.state.is_halting()) {
      shared_.alarm.sleep(rings, never);
      continue;
    }
    const clock::time_point now = clock::now();
    const bool any_spare_is_ending = roster_.join_retired();
    look(now, std::min(now - std::exchange(last_look, now), longest_gap));
    trimmer_.work(now);
    spikes_.look(shared_.crew.live_fibers(), now);

    const std::uint64_t turns_before = std::exchange(turns, shared_.crew.turns());
    const bool is_busy = any_worker_is_awake() || staffing_.any_spare_on_duty();
    if (!is_busy && turns == turns_before && !any_spare_is_ending) {
      spikes_.free_memory_if_due(now);
      rest(rings);
      period = {};
      last_look = clock::now();
    } else {
      shared_.alarm.sleep(rings, std::min(now + period.next(is_busy, turns - turns_before), trimmer_.next_work()));
    }
  }
}

void watcher::look(clock::time_point now, clock::duration elapsed) noexcept {
  crew& workers = shared_.crew;
  if (shared_.gate.is_closed()) return;
  seen_.update(elapsed);
  for (dispatcher* each : workers.active()) {
    if (each->running()) each->chores().make_due();
    // A short turn with few calls must not be cut, however long the kernel has kept its thread waiting.
    if (seen_.is_held_by_fiber(each->index())) {
      const auto alive = workers.fibers().hold();
      each->prompt_look_at_clock();
    }
    if (seen_.is_stuck(each->index())) rescue_calls(*each);
    const bool is_worth_it = workers.has_thieves() || seen_.length_of_turn(each->index()) >= lone_worker_rescued_after;
    if (is_worth_it && seen_.is_stuck(each->index())) rescue(*each, now);
    if (each->has_pinned_ready() && seen_.is_newly_found_asleep(each->index())) count_unhooked_block(*each);
  }
  staffing_.adjust(now);
  delays_.look(elapsed, seen_);
  hangs_.look(elapsed);
}

bool watcher::any_worker_is_awake() const noexcept {
  return std::ranges::any_of(shared_.crew.active(), [this](const dispatcher* each) {
    return roster_.has_thread(each->index()) && !each->is_asleep();
  });
}

// Only here does the watcher count as asleep, so it is usually the one that looks for a deadlock.
void watcher::rest(std::uint32_t rings_seen) noexcept {
  delays_.rest();
  shared_.alarm.begin_rest();
  if (any_worker_is_awake()) return shared_.alarm.sleep(rings_seen, clock::now() + look_period::shortest);
  thread_registry::fall_asleep();
  shared_.alarm.sleep(rings_seen, std::min(trimmer_.next_work(), spikes_.next_look()));
  thread_registry::wake_up();
}

}  // namespace weft::detail
