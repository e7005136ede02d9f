// How io/ and the hook reach the blocking pool.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>
#include <weft/blocking.hpp>

namespace weft::detail {

/// Runs `work` on the calling fiber's blocking pool. Plain threads share one that belongs to no runtime. An interrupt
/// ends the wait even after the start; the pool then keeps `work`, and destroys it.
result<void> run_or_abandon(std::unique_ptr<blocking_job>& work, const char* action);

/// Runs a name look-up there, and gives what it returns. It owns all that it uses, because an interrupt abandons it.
template <class Query>
result<std::invoke_result_t<Query>> run_lookup(Query query) {
  std::unique_ptr<blocking_job> work = std::make_unique<blocking_call<Query>>(std::move(query));
  if (const result<void> ran = run_or_abandon(work, "name look-up"); !ran) return failure{ran};
  return static_cast<blocking_call<Query>&>(*work).take();
}

}  // namespace weft::detail
