// The resolver's own waits can't be hooked, so whole look-ups go to the blocking pool.
#pragma once

#include <optional>
#include <weft/blocking.hpp>

#include "io/hook/hooked_call.hpp"
#include "runtime/src/api/blocking.hpp"

namespace weft::detail {

/// Gives what `query()` returns, with its `errno`, or else nothing and the interrupt in `errno`. The query owns all
/// that it uses, because an interrupt abandons it. Throws std::bad_alloc.
template <class Query>
auto ask_name_service(Query query) -> std::optional<std::invoke_result_t<Query>> {
  const pin on_this_thread;
  auto answer = run_lookup(std::move(query));
  if (answer) return *std::move(answer);
  errno = answer.error().value();
  return std::nullopt;
}

}  // namespace weft::detail
