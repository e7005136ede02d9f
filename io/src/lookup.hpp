#pragma once

#include <vector>
#include <weft/address.hpp>
#include <weft/result.hpp>

#include "runtime/src/wait/waiter.hpp"

namespace weft::detail {

/// What `where` stands for, best first and never none. An interrupt abandons the look-up of a name.
result<std::vector<endpoint>> endpoints_of(const address& where);

/// The first success among the endpoints of `where`, or else the first failure.
template <class Attempt>
auto first_that_works(const address& where, Attempt attempt) -> decltype(attempt(endpoint{})) {
  if (!where.error() && where.numeric().kind != endpoint::family::unknown) return attempt(where.numeric());
  const result<std::vector<endpoint>> candidates = endpoints_of(where);
  if (!candidates) return candidates.error();
  std::error_code first_error;
  for (const endpoint& candidate : *candidates) {
    auto outcome = attempt(candidate);
    if (outcome || is_interrupt(outcome.error())) return outcome;
    if (!first_error) first_error = outcome.error();
  }
  return first_error;
}

}  // namespace weft::detail
