#include <weft/detail/job.hpp>
#include <weft/go_later.hpp>

#include "runtime/src/api/job_options.hpp"
#include "runtime/src/api/own_thread.hpp"
#include "runtime/src/api/process.hpp"
#include "runtime/src/base/process_state.hpp"
#include "runtime/src/scheduler/scheduler.hpp"
#include "runtime/src/wait/interrupts.hpp"

namespace weft::detail {
namespace {

/// Carries a name to its fiber, so that jobs without one have no room for it.
class named_job final : public job {
 public:
  named_job(job& inner, std::string_view name) : inner_(inner), extras_(std::make_unique<fiber_extras>()) {
    stack_kib = inner.stack_kib;
    origin = inner.origin;
    priority = inner.priority;
    extras_->name = name;
  }

  void run() override {
    fiber& self = current_fiber();
    self.adopt_extras(std::move(extras_));
    tell_observer_of_name(self);
    inner_.run();
  }

  void finish() noexcept override {
    inner_.finish();
    delete this;
  }

 private:
  job& inner_;
  std::unique_ptr<fiber_extras> extras_;
};

// With `thread_per_fiber` no fiber is on a worker, so a spawn on a worker needn't look at that setting.
[[gnu::noinline]] void start_from_outside(scheduler& target, job& work) {
  gives_every_fiber_a_thread(target) ? start_on_own_thread(target, work) : target.spawn_from_outside(work);
}

inline void queue_on(scheduler& target, job& work, bool child_first) {
  fiber& self = current_fiber();
  if (work.priority == job::spawners_priority) work.priority = self.priority;
  if (!self.host || &host_of(self)->shared() != &target) [[unlikely]]
    return start_from_outside(target, work);
  return child_first ? this_dispatcher().spawn_and_switch(self, work) : this_dispatcher().spawn(work);
}

void start_as_asked(scheduler& target, job& work, const fiber_options& how) {
  if (!how.own_thread || target.is_simulated()) return queue_on(target, work, how.child_first);
  if (work.priority == job::spawners_priority) work.priority = current_fiber().priority;
  start_on_own_thread(target, work);
}

}  // namespace

// NOLINTNEXTLINE(misc-new-delete-overloads): as at the declaration.
void* job::operator new(std::size_t size) {
  dispatcher* const here = current_dispatcher();
  void* const block = here ? here->recycled_jobs().take(size) : nullptr;
  return block ? block : ::operator new(job_memory::block_size(size));
}

void job::operator delete(void* block, std::size_t size) noexcept {
  if (dispatcher* here = current_dispatcher(); !here || !here->recycled_jobs().keep(block, size))
    ::operator delete(block);
}

scheduler& current_scheduler() {
  const fiber* self = current_fiber_if_any();
  if (self && self->host) [[likely]]
    return scheduler_of(host_of(*self)->shared());
  shared_state* own = self && !is_exiting_thread() ? runtime_of(*self) : nullptr;
  return own ? scheduler_of(*own) : default_scheduler();
}

void note_if_interrupted(result<void> why) noexcept {
  if (!why && is_interrupt(why.error())) note_interrupt(current_fiber());
}

void end_own_life() noexcept {
  fiber& self = current_fiber();
  self.destroy_locals();
  count_end(self);
}

[[gnu::noinline]] void submit(scheduler& target, job& work, bool child_first) {
  work.origin = __builtin_return_address(0);
  queue_on(target, work, child_first);
}

[[gnu::noinline]] void submit(scheduler& target, job& work, const fiber_options& how) {
  work.origin = __builtin_return_address(0);
  set_stack_size_and_priority(work, how, target.settings());
  if (how.name.empty()) return start_as_asked(target, work, how);
  auto named = std::make_unique<named_job>(work, how.name);
  start_as_asked(target, *named, how);
  static_cast<void>(named.release());  // NOLINT(bugprone-unused-return-value): it disposes of itself.
}

}  // namespace weft::detail
