// The resolver's own waits can't be hooked, so whole look-ups go to the blocking pool.
#pragma once

#include <concepts>
#include <optional>
#include <string>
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

/// What tells one look-up from another.
std::string question_of(std::string_view kind, std::string_view name, std::integral auto... details) {
  return ((std::string(kind) + ' ') + ... + (std::to_string(details) + ' ')) += name;
}

/// Gives what `query()` returns, with its `errno`, or else null and the interrupt in `errno`. The query owns all that
/// it uses, because an interrupt abandons it. Throws std::bad_alloc.
template <class Query>
auto ask_name_service(call_site site, std::string question, Query query) {
  std::optional<shield> uninterrupted;
  if (treatment_of(current_fiber(), site.caller) != treatment::ordinary) uninterrupted.emplace();
  std::optional<parking_scope> parked(std::in_place);
  auto answer = run_lookup(std::move(question), std::move(query));
  const int error = answer ? errno : answer.error().value();
  parked.reset();
  errno = error;
  return std::move(answer).value_or(nullptr);
}

}  // namespace weft::detail
