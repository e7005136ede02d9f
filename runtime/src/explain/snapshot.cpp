#include "runtime/src/explain/snapshot.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "runtime/src/explain/thread_sample.hpp"
#include "runtime/src/fiber/thread_registry.hpp"
#include "runtime/src/scheduler/scheduler.hpp"

namespace weft::detail {
namespace {

using condition = fiber_snapshot::condition;

/// A worker that is stuck isn't waited for. If it moves on meanwhile it goes straight to the gate, apart from one
/// switch that it may have been in the middle of. That can only be to a fiber which was in its queue already, so a
/// fiber that is seen asleep stays where it is in any case.
class paused_workers {
 public:
  explicit paused_workers(scheduler& runtime) : runtime_(runtime) {
    runtime.gate.close();
    runtime.demand_attention();
    const clock::time_point limit = clock::now() + std::chrono::milliseconds(20);
    for (backoff delay; !all_are_held() && clock::now() < limit;) delay.pause();
  }
  paused_workers(const paused_workers&) = delete;
  paused_workers& operator=(const paused_workers&) = delete;
  ~paused_workers() { runtime_.gate.open(); }

  bool all_are_held() const noexcept { return runtime_.are_all_held_at_gate(); }

 private:
  scheduler& runtime_;
};

void describe_wait(const fiber& record, fiber_snapshot& into) {
  wait_reason& reason = into.reason;
  reason = {record.waiting_for.load(relaxed), record.waiting_on.load(relaxed), record.describe_wait.load(relaxed)};
  if (reason.action && reason.describe) into.subject = reason.describe(reason.object);
}

}  // namespace

std::string fiber_snapshot::label() const {
  message text;
  text << (thread != 0 ? "thread " : "fiber ") << (thread != 0 ? static_cast<std::uint64_t>(thread) : identity);
  if (thread == getpid()) text << " (main)";
  if (!name.empty()) text << " " << quoted{name};
  return std::string(text.text());
}

fiber_snapshot outline_of(const fiber& record) {
  fiber_snapshot copy;
  copy.identity = record.identity();
  copy.origin = record.origin.load(relaxed);
  copy.parent = record.parent.load(relaxed);
  const std::lock_guard guard(record.extras_lock);
  if (record.extras) copy.name.assign(record.extras->name, 0, quoted::longest + 1);
  return copy;
}

snapshot::snapshot(scheduler& runtime) {
  shared_state& workers = runtime;
  {
    const paused_workers paused(runtime);
    copy_fibers(workers, paused.all_are_held());
    copy_threads();
    copy_dormant(workers);
    unstarted = std::max<std::uint64_t>(workers.live_fibers(), fibers.size()) - fibers.size();
  }
  sample_running(workers);
  sample_own_threads(workers);
}

void snapshot::copy_fibers(shared_state& workers, bool all_are_held) {
  std::map<const fiber*, std::size_t> running;
  for (const worker_handle* each : workers.live())
    if (const fiber* record = each->glimpse_of_running()) running.emplace(record, each->index());

  workers.fibers().for_each([&](const fiber& record) {
    fiber_snapshot copy = outline_of(record);
    if (copy.identity == 0) return;  // it is between jobs
    if (record.has_own_thread()) {
      copy.own_thread = as_thread(record).thread_id;
      copy.state = condition::running;  // unless copy_threads() finds it in a wait
      fibers.push_back(std::move(copy));
      return;
    }
    const bool is_asleep = record.word.is_asleep(), is_saved = record.machine.is_saved();
    copy.state = is_asleep ? condition::parked : condition::runnable;
    if (is_saved && (is_asleep || all_are_held)) {
      if (is_asleep) describe_wait(record, copy);
      copy.frames = &stacks_.of(record.machine);
    } else if (const auto found = running.find(&record); found != running.end()) {
      copy.state = condition::running;
      copy.worker = found->second;
      copy.record = &record;
      copy.turn = workers[copy.worker].turns();
    }
    fibers.push_back(std::move(copy));
  });
}

void snapshot::copy_threads() {
  std::map<std::uint64_t, fiber_snapshot*> on_own_threads;
  for (fiber_snapshot& each : fibers)
    if (each.own_thread != 0) on_own_threads.emplace(each.identity, &each);

  const std::lock_guard guard(known_threads.lock);
  known_threads.threads.for_each([&](known_thread& each) {
    const std::lock_guard held(each.lock);
    if (!each.waiting || !each.waiting->word.is_asleep() || each.is_idle) return;
    if (const auto found = on_own_threads.find(each.waiting->id()); found != on_own_threads.end()) {
      found->second->state = condition::parked;
      describe_wait(*each.waiting, *found->second);
    } else if (each.waiting->id() == 0) {
      fiber_snapshot& copy = threads.emplace_back(outline_of(*each.waiting));
      copy.thread = each.id;
      describe_wait(*each.waiting, copy);
    }
  });
}

void snapshot::copy_dormant(const shared_state& workers) {
  constexpr std::size_t most_examples = 3;
  for (worker_handle* each : workers.members())
    each->dormant().for_each([&](const dormant_job& one) {
      dormant_snapshot& like = dormant[one.origin];
      if (like.count++ < most_examples)
        like.first_few.push_back(
            {std::string(one.name().substr(0, quoted::longest + 1)), one.socket() != 0 ? number_of(one.socket()) : -1});
    });
}

// A worker that waits for a disk takes seconds to answer, so the others aren't held for this.
void snapshot::sample_running(const shared_state& workers) {
  for (fiber_snapshot& each : fibers) {
    if (each.state != condition::running || each.own_thread != 0) continue;
    const worker_handle& host = workers[each.worker];
    if (!host.is_still_in(each.record, each.turn)) continue;
    thread_sample found = sample_thread(host.thread_id());
    if (found.frames.empty() || !host.is_still_in(each.record, each.turn)) continue;
    each.frames = &samples_.emplace_back(std::move(found.frames));
    each.system_call = found.system_call;
  }
}

void snapshot::sample_own_threads(shared_state& workers) {
  std::set<std::uint64_t> sampled;
  for (fiber_snapshot& each : fibers) {
    thread_sample found = each.own_thread != 0 ? sample_thread(each.own_thread) : thread_sample();
    if (found.frames.empty()) continue;
    each.frames = &samples_.emplace_back(std::move(found.frames));
    each.system_call = found.system_call;
    sampled.insert(each.identity);
  }
  if (sampled.empty()) return;
  // The thread of one that has ended since may have been sampled in its next fiber.
  workers.fibers().for_each([&](const fiber& record) { sampled.erase(record.identity()); });
  for (fiber_snapshot& each : fibers)
    if (sampled.contains(each.identity)) each.frames = nullptr;
}

}  // namespace weft::detail
