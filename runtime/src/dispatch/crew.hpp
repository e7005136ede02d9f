#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>
#include <weft/detail/job.hpp>

#include "runtime/src/dispatch/idle_workers.hpp"
#include "runtime/src/dispatch/offer_board.hpp"
#include "runtime/src/fiber/fiber_allocator.hpp"
#include "runtime/src/queues/shared_queue.hpp"
#include "runtime/src/settings/settings.hpp"

namespace weft::detail {

/// The dispatchers of one runtime, and the way in for fibers from other threads. It has no threads and no epoll.
class crew {
 public:
  /// It only remembers `owner`, for those who know that type.
  crew(scheduler* owner, resolved_settings settings);

  /// For each dispatcher before it runs, in the order of their indices. The spares come after the fixed workers. One
  /// thread at a time calls these two.
  void add(dispatcher& member) noexcept;
  /// Members from this index on have no thread, and nothing to steal.
  void set_end_of_active(std::size_t end) noexcept { active_.store(end, release); }

  scheduler& owner() const noexcept { return *owner_; }
  const resolved_settings& settings() const noexcept { return settings_; }
  /// Whether any other thread may take a worker's ready fibers.
  bool has_thieves() const noexcept { return size() > 1 || settings_.spare_workers > 0; }
  /// Of the fixed pool.
  std::size_t size() const noexcept { return settings_.workers; }
  dispatcher& operator[](std::size_t index) const noexcept { return *members_[index]; }
  /// With every spare that there has ever been. Acquire: pairs with add().
  std::span<dispatcher* const> members() const noexcept { return {members_.data(), added_.load(acquire)}; }
  std::span<dispatcher* const> active() const noexcept { return {members_.data(), active_.load(acquire)}; }
  /// `worker 3`, or `spare worker 0`.
  std::string name_of(std::size_t index) const;
  idle_workers& idle() noexcept { return idle_; }
  offer_board& offers() noexcept { return offers_; }
  shared_queue& shared() noexcept { return shared_; }
  fiber_allocator& fibers() noexcept { return fibers_; }

  /// The ids after the one that it returns are the caller's.
  static std::uint64_t reserve_ids() noexcept;
  static constexpr std::uint64_t ids_per_block = 4096;

  /// These two throw std::logic_error in a forked child.
  void spawn_from_outside(job& work);
  void count_start_outside();
  /// For a fiber that ends on its own thread, or could not be given one.
  void count_end_outside() noexcept { finished_outside_.fetch_add(1, release); }
  void wake_from_outside(runnable& woken) noexcept;
  /// A fiber can end before the thread that queued it is done with waking a worker. This waits for such threads.
  void wait_for_outside_calls() const noexcept;

  /// Wakes a sleeping worker to search for work, unless one is searching already.
  void call_searcher() noexcept;
  /// The same for a worker that has queued work of its own.
  void offer(std::size_t worker) noexcept;
  /// For a searcher that has found nothing at that worker.
  void withdraw_offer(const dispatcher& empty) noexcept;
  /// Whether the shared queue has work, or a worker that has offered some.
  bool has_offered_work() const noexcept;
  /// The same for any worker. It reads them all, and so is for the watcher.
  bool has_work_to_steal() const noexcept;
  /// Makes every worker look at the runtime's state, whether it runs or sleeps.
  void demand_attention() const noexcept;

  /// A rescue is counted for the next worker that takes from the shared queue.
  void count_rescue() noexcept { unclaimed_rescues_.fetch_add(1, relaxed); }
  std::uint64_t claim_rescues() noexcept {
    return unclaimed_rescues_.load(relaxed) == 0 ? 0 : unclaimed_rescues_.exchange(0, relaxed);
  }

  bool any_awake() const noexcept;
  std::uint64_t turns() const noexcept;
  std::uint64_t live_fibers() const noexcept;
  /// Cancels every fiber, later ones too.
  void cancel_all(wakeups& woken, pending_stops& stops) noexcept;
  bool cancels_all() const noexcept { return cancels_all_.load(seq_cst); }
  /// Whether this is a forked child's copy, which has no threads and whose epolls are the parent's.
  bool inherited() const noexcept;

 private:
  void push_from_outside(runnable& item, queue_kind kind) noexcept;
  void wake_searcher() noexcept;

  scheduler* const owner_;
  const resolved_settings settings_;
  const std::uint32_t forks_at_start_;
  atomic<bool> cancels_all_{false};
  std::vector<dispatcher*> members_;  // has room for all from the start
  atomic<std::size_t> added_{0};
  atomic<std::size_t> active_{0};

  offer_board offers_;
  idle_workers idle_;
  shared_queue shared_;
  alignas(cache_line) fiber_allocator fibers_;
  alignas(cache_line) atomic<std::uint64_t> spawned_outside_{0};
  atomic<std::uint64_t> finished_outside_{0};
  atomic<std::uint64_t> unclaimed_rescues_{0};
  atomic<std::uint32_t> outside_calls_{0};  // other threads that still have to touch this object
};

}  // namespace weft::detail
