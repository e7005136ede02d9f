#include "runtime/src/scheduler/roster.hpp"

#include <algorithm>
#include <string>
#include <system_error>
#include <utility>

#include "runtime/src/scheduler/rescue.hpp"

namespace weft::detail {

roster::roster(shared_state& shared, std::function<void(worker&)> body)
    : shared_(shared),
      body_(std::move(body)),
      workers_(shared.crew.size() + shared.crew.settings().spare_workers),
      threads_(workers_.size()) {
  while (all().size() < shared.crew.size()) add_worker().events().open();
}

worker& roster::add_worker() {
  const std::size_t index = all().size();
  workers_[index] = std::make_unique<worker>(shared_, index);
  shared_.crew.add(workers_[index]->turns());
  return *workers_[index];
}

void roster::start_fixed_pool() {
  const std::size_t size = shared_.crew.size();
  for (std::size_t index = 0; index < size; ++index) {
    try {
      threads_[index].start("weft-" + std::to_string(index), blocked_signals_, [this, index] {
        cpus_.adopt_thread();
        body_(*workers_[index]);
      });
    } catch (const std::system_error& error) {
      throw std::system_error(error.code(), "weft: can't start worker " + std::to_string(index + 1) + " of " +
                                                std::to_string(size) + " (WEFT_WORKERS)");
    }
    if (const int error = cpus_.confine(thread_of(index), index))
      throw std::system_error(error, std::generic_category(),
                              "weft: can't keep a worker on its CPU (WEFT_PIN_WORKERS, WEFT_WORKER_CPUS)");
  }
}

void roster::join_all() noexcept {
  for (worker_thread& each : threads_) each.join();
}

bool roster::call_spare() {
  const std::size_t first = shared_.crew.size();
  for (std::size_t index = first; index < shared_.crew.active().size(); ++index) {
    if (!has_thread(index) || !workers_[index]->duty().recall()) continue;
    workers_[index]->turns().demand_attention();
    spares_on_duty_.add();
    return true;
  }
  std::size_t index = first;
  while (index < threads_.size() && has_thread(index)) ++index;
  if (index == threads_.size()) return false;
  start_spare(index);
  return true;
}

void roster::start_spare(std::size_t index) {
  worker& spare = index < all().size() ? *workers_[index] : add_worker();
  spare.duty().restart();
  try {
    spare.events().open();
    shared_.crew.set_end_of_active(std::max(index + 1, shared_.crew.active().size()));
    threads_[index].start("weft-spare-" + std::to_string(index - shared_.crew.size()), blocked_signals_,
                          [this, &spare, index, earlier_starts = spares_started_.get()] {
                            cpus_.adopt_thread();
                            cpus_.confine_this_spare(index);
                            // Or its fibers could see stats in which it doesn't exist.
                            for (backoff delay; spares_started_.get() == earlier_starts;) delay.pause();
                            body_(spare);
                            shared_.alarm.ring();
                          });
  } catch (...) {
    spare.events().close();
    throw;
  }
  spares_on_duty_.add();
  spares_started_.add();
}

void roster::dismiss_spare(std::size_t index) noexcept {
  workers_[index]->duty().dismiss();
  workers_[index]->turns().demand_attention();
  spares_on_duty_.take_back();
}

bool roster::join_retired() noexcept {
  std::size_t end = shared_.crew.size();
  bool any_is_ending = false;
  for (std::size_t index = end; index < shared_.crew.active().size(); ++index) {
    if (has_thread(index) && workers_[index]->duty().is_retired()) {
      rescue_from_retired(workers_[index]->turns());
      if (threads_[index].try_finish()) {
        workers_[index]->events().close();
        spares_joined_.add();
      }
      any_is_ending = any_is_ending || has_thread(index);
    }
    if (has_thread(index)) end = index + 1;
  }
  if (end != shared_.crew.active().size()) shared_.crew.set_end_of_active(end);
  return any_is_ending;
}

spare_stats roster::spares() const noexcept {
  const std::uint64_t joined = spares_joined_.get(), started = spares_started_.get();
  spare_stats sum{.threads = started - joined, .on_duty = spares_on_duty_.get(), .started = started};
  for (const auto& each : all().subspan(shared_.crew.size())) each->add_stats(sum.work);
  return sum;
}

}  // namespace weft::detail
