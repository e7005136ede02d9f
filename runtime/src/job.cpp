#include <string>
#include <weft/detail/job.hpp>
#include <weft/this_fiber.hpp>

#include "runtime/src/process.hpp"
#include "runtime/src/scheduler.hpp"

namespace weft::detail {
namespace {

/// Carries a name to its fiber, so that jobs without one have no room for it.
class named_job final : public job {
 public:
  named_job(job& inner, std::string_view name) : inner_(inner), extras_(std::make_unique<fiber_extras>()) {
    stack_kib = inner.stack_kib;
    extras_->name = name;
  }

  void run() override {
    current_fiber().adopt_extras(std::move(extras_));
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

}  // namespace

scheduler& current_scheduler() {
  const worker* here = current_fiber().host;
  return here ? here->pool() : default_scheduler();
}

void end_own_life() noexcept {
  fiber& self = current_fiber();
  self.destroy_locals();
  self.host->count_end(self);
}

void submit(scheduler& target, job& work) {
  worker* here = current_fiber().host;
  if (here && &here->pool() == &target) [[likely]] {
    here->spawn(work);
  } else {
    target.spawn_from_outside(work);
  }
}

void submit(scheduler& target, job& work, const fiber_options& how) {
  if (how.stack_size != 0) {
    const std::size_t size = checked_stack_size(how.stack_size);
    if (size != target.settings().stack_size) work.stack_kib = static_cast<std::uint32_t>(size >> 10);
  }
  if (how.name.empty()) return submit(target, work);
  start_job<named_job>(target, {}, work, how.name);
}

}  // namespace weft::detail
