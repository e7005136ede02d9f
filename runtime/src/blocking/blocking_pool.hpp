// Plain threads for calls that block. It starts with none, grows on demand to a limit, queues past it, and shrinks.
//
// No job is stranded: whoever queues one also claims an idle thread, or starts one, or finds the pool at its limit;
// and a thread looks at the queue, under the same lock, before it waits and before it ends.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <weft/blocking.hpp>
#include <weft/clock.hpp>
#include <weft/stats.hpp>

#include "runtime/src/blocking/pool_threads.hpp"
#include "runtime/src/blocking/shared_job.hpp"
#include "runtime/src/settings/settings.hpp"

namespace weft::detail {

class fiber_runtime;

/// Its threads share in owning it, because one may still be in an abandoned call when the runtime ends.
class blocking_pool : public std::enable_shared_from_this<blocking_pool> {
 public:
  /// `purpose` is for messages. What the calls spawn goes to `runtime`, if there is one.
  blocking_pool(const resolved_settings& settings, const char* purpose, fiber_runtime* runtime = nullptr);

  /// As run_blocking(), but always on a thread of the pool.
  result<void> run(blocking_job& work, const char* action, bool can_interrupt) noexcept;
  /// The same, but an interrupt ends the wait even after the start. If the pool has a job with the same question,
  /// `work` is exchanged for that one. Throws std::bad_alloc.
  result<void> run_shared(std::shared_ptr<shared_job>& work, const char* action);

  /// Ends the threads, and waits for all but those in abandoned calls. Nobody waits for a job any more.
  void close() noexcept;
  /// For the exit of the process: no further job starts.
  void freeze() noexcept;
  blocking_stats stats() const noexcept;

 private:
  using stage = blocking_job::stage;
  using guard_type = std::unique_lock<spin_lock>;
  enum class state : std::uint8_t { open, frozen, closing, closed };

  result<void> submit(blocking_job& work) noexcept;
  result<void> await(blocking_job& work, guard_type& guard, const char* action, bool can_interrupt) noexcept;
  void dequeue(blocking_job& work) noexcept;
  std::shared_ptr<shared_job> stop_sharing(const blocking_job& work) noexcept;
  void warn_of_standstill(guard_type& guard) noexcept;
  int start_thread() noexcept;
  void serve() noexcept;
  blocking_job* next_job(blocking_job* finished) noexcept;

  const char* const purpose_;
  fiber_runtime* const runtime_;
  const std::size_t most_threads_;
  const clock::duration idle_time_;
  pool_threads threads_;

  mutable spin_lock lock_;
  state state_ = state::open;
  bool has_warned_ = false;
  linked_list<blocking_job> queue_;
  std::map<std::string_view, std::shared_ptr<shared_job>> shared_;  // queued or running, by their questions
  wait_list idle_;  // latest first, so that a light load leaves the others to time out
  blocking_stats counts_;
  std::size_t starting_ = 0;   // counted among the threads, though they may yet fail to start
  std::size_t abandoned_ = 0;  // threads in calls that nobody waits for
};

}  // namespace weft::detail
