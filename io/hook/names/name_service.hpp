// The resolver's own waits can't be hooked, so whole look-ups go to the blocking pool.
#pragma once

#include <optional>
#include <weft/shield.hpp>

#include "io/hook/base/known_libraries.hpp"
#include "io/hook/base/parking.hpp"
#include "runtime/src/api/blocking.hpp"

namespace weft::detail {

/// For a look-up that stays on the thread. glibc may call a module under a lock, which must not park there.
auto beneath_libc(auto call) {
  const hook_off plain;
  return call();
}

/// Gives what `query()` returns, with its `errno`, or else nothing and the interrupt in `errno`. The query owns all
/// that it uses, because an interrupt abandons it. Throws std::bad_alloc.
template <class Query>
auto ask_name_service(call_site site, Query query) -> std::optional<std::invoke_result_t<Query>> {
  std::optional<shield> uninterrupted;
  if (treatment_of(current_fiber(), site.caller) != treatment::ordinary) uninterrupted.emplace();
  std::optional<parking_scope> parked(std::in_place);
  auto answer = run_lookup(std::move(query));
  const int error = answer ? errno : answer.error().value();
  parked.reset();
  errno = error;
  return answer ? std::optional(*std::move(answer)) : std::nullopt;
}

}  // namespace weft::detail
