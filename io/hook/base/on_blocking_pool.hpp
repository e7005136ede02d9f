#pragma once

#include <weft/blocking.hpp>

#include "io/hook/base/parking.hpp"
#include "runtime/src/api/blocking.hpp"

namespace weft::detail {

/// Gives what `call()` returns, with its `errno`. Nothing interrupts it, so it may use the caller's memory.
template <class Call>
auto on_blocking_pool(call_site site, pool_kind pool, Call call) {
  auto park = [&] {
    blocking_call<Call&> work(call);
    bool has_run = false;
    {
      const parking_scope parked;
      has_run = run_on_pool(pool, work, site.name, false).has_value();
    }
    return has_run ? work.take() : block_thread(site, call);
  };
  return park_or_block(site, park, call);
}

}  // namespace weft::detail
