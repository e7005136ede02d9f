// A fiber that spins, or sits in a system call, holds up its worker's queue, timers and sockets. A rescue moves
// whatever is ready among those to the shared queue, from which any worker can take it.
#pragma once

#include <weft/clock.hpp>

namespace weft::detail {

class dispatcher;

/// For any thread but the worker's own. It is safe even if the worker isn't stuck after all.
void rescue(dispatcher& stuck, clock::time_point now) noexcept;

/// Makes the calls in its batch. Their fibers may stay where they are, but the stuck one may be waiting for the effect.
void rescue_calls(dispatcher& stuck) noexcept;

/// For a spare that has retired. Fibers that still rely on its timers or its epoll wake, and wait again
/// elsewhere.
void rescue_from_retired(dispatcher& retired) noexcept;

}  // namespace weft::detail
