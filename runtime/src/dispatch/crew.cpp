#include "runtime/src/dispatch/crew.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "runtime/src/base/process_state.hpp"
#include "runtime/src/dispatch/dispatcher.hpp"

namespace weft::detail {
namespace {

atomic<std::uint64_t> last_id_block{0};

}  // namespace

crew::crew(scheduler* owner, resolved_settings settings)
    : owner_(owner),
      settings_(std::move(settings)),
      forks_at_start_(fork_count()),
      members_(size() + settings_.spare_workers),
      offers_(members_.size()),
      idle_(size(), members_.size()),
      fibers_(settings_.stack_guard, &dispatcher::fiber_main) {}

void crew::add(dispatcher& member) noexcept {
  members_[member.index()] = &member;
  added_.store(member.index() + 1, release);
  set_end_of_active(member.index() + 1);
}

std::string crew::name_of(std::size_t index) const {
  return index < size() ? "worker " + std::to_string(index) : "spare worker " + std::to_string(index - size());
}

std::uint64_t crew::reserve_ids() noexcept { return last_id_block.fetch_add(ids_per_block, relaxed); }

void crew::spawn_from_outside(job& work) {
  count_start_outside();
  push_from_outside(work, queue_kind::jobs);
}

void crew::count_start_outside() {
  if (inherited())
    throw std::logic_error("weft: this runtime was started before a fork, and its workers exist only in the parent");
  spawned_outside_.fetch_add(1, release);
}

void crew::wake_from_outside(runnable& woken) noexcept {
  if (!inherited()) push_from_outside(woken, queue_kind::started);
}

void crew::push_from_outside(runnable& item, queue_kind kind) noexcept {
  // The runtime can't end before `item` has run, so it is alive here, and the count keeps it so.
  outside_calls_.fetch_add(1, relaxed);
  if (auto* woken = item.started ? static_cast<fiber*>(&item) : nullptr; woken && woken->pins) {
    woken->host->wake_pinned(*woken);
  } else {
    shared_.of(item.priority, kind).push(item);
    call_searcher();
  }
  outside_calls_.fetch_sub(1, release);
}

void crew::wait_for_outside_calls() const noexcept {
  for (backoff delay; outside_calls_.load(acquire) != 0;) delay.pause();
}

inline void crew::wake_searcher() noexcept {
  if (const std::size_t called = idle_.call_searcher(); called != idle_workers::nobody) members_[called]->wake_thread();
}

[[gnu::noinline]] void crew::call_searcher() noexcept {
  full_fence();
  wake_searcher();
}

[[gnu::noinline]] void crew::offer(std::size_t worker) noexcept {
  full_fence();
  if (offers_.has(worker)) return wake_searcher();
  offers_.post(worker);
  call_searcher();
}

void crew::withdraw_offer(const dispatcher& empty) noexcept {
  if (empty.has_movable_ready() || !offers_.has(empty.index())) return;
  offers_.withdraw(empty.index());
  full_fence();
  if (empty.has_movable_ready()) offers_.post(empty.index());
}

bool crew::has_offered_work() const noexcept {
  if (!shared_.empty()) return true;
  return offers_.any_of(0, active().size(), [this](std::size_t each) { return members_[each]->has_work_to_steal(); });
}

bool crew::has_work_to_steal() const noexcept {
  return !shared_.empty() || std::ranges::any_of(active(), &dispatcher::has_work_to_steal);
}

void crew::demand_attention() const noexcept {
  for (dispatcher* each : active()) each->demand_attention();
}

bool crew::any_awake() const noexcept { return !std::ranges::all_of(active(), &dispatcher::is_asleep); }

std::uint64_t crew::turns() const noexcept {
  std::uint64_t sum = 0;
  for (const dispatcher* each : members()) sum += each->turns();
  return sum;
}

// Ends are read before starts. A fiber's start is counted before its end, so the result is never too low.
std::uint64_t crew::live_fibers() const noexcept {
  std::uint64_t finished = finished_outside_.load(acquire);
  for (const dispatcher* each : members()) finished += each->finished();
  std::uint64_t spawned = spawned_outside_.load(acquire);
  for (const dispatcher* each : members()) spawned += each->spawned();
  return spawned - finished;
}

void crew::cancel_all(wakeups& woken, pending_stops& stops) noexcept {
  cancels_all_.exchange(true, seq_cst);
  fibers_.for_each([&](fiber& each) { each.cancel(std::errc::operation_canceled, woken, stops); });
  for (dispatcher* each : members()) each->dormant().for_each([&](dormant_job& job) { job.wake(woken); });
}

bool crew::inherited() const noexcept { return forks_at_start_ != fork_count(); }

}  // namespace weft::detail
