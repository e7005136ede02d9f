#include "io/hook/threads/other_thread.hpp"

#include <exception>

namespace weft::detail {

call_on_other_thread::call_on_other_thread(blocking_job& work) noexcept {
  try {
    start_on_cached_thread(current_fiber(), [this, &work] {
      const void* const address = this;
      work.run();
      // Release: pairs with await(). It is the last touch of both objects.
      has_ended_.store(true, release);
      table_of_conditions()[address].wake_all(address);
    });
    has_started_ = true;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): has_started() tells.
  }
}

void call_on_other_thread::await(call_site site) noexcept {
  const parking_scope parked;
  for (;;) {
    wait_bucket::entry place(table_of_conditions()[this], {this, role::waiter});
    if (has_ended_.load(acquire)) return;
    place.park({.action = site.name, .ends_by = wait_end::outside}, never);
  }
}

}  // namespace weft::detail
