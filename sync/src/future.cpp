#include <future>
#include <stdexcept>
#include <weft/future.hpp>

namespace weft::detail {

void promise_core::claim_future() {
  if (has_future_.exchange(true, relaxed)) throw std::future_error(std::future_errc::future_already_retrieved);
}

void promise_core::claim_outcome() {
  // Acquire: pairs with give_up_outcome(), which follows a constructor that threw.
  if (has_outcome_.exchange(true, acquire)) throw std::future_error(std::future_errc::promise_already_satisfied);
}

void promise_core::fail(std::error_code error) {
  if (!error) throw std::invalid_argument("weft: set_error needs a code that isn't zero");
  claim_outcome();
  status = error;
  done.set();
}

void promise_core::drop_promise() noexcept {
  if (promises_.fetch_sub(1, acq_rel) != 1 || has_outcome_.exchange(true, acquire)) return;
  status = std::future_errc::broken_promise;
  done.set();
}

}  // namespace weft::detail
