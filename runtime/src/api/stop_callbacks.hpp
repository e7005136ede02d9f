#pragma once

namespace weft::detail {

class shared_state;
class pending_stops;
class wakeups;

/// Requests the stops, and returns when their callbacks have run. The `cancelled` are held back until then, or until a
/// callback waits, so that they don't destroy their callbacks first.
///
/// The destructor of a std::stop_callback waits for its callback, unless that runs on the same thread: then it takes
/// itself to be inside it. On a worker, a callback that waits would let its owner run, and go on after that has
/// destroyed it. So there the callbacks are given another thread.
void run_stop_callbacks(pending_stops& stops, wakeups& cancelled) noexcept;

/// Cancels every fiber of that runtime, and runs their callbacks in the same way.
void cancel_every_fiber(shared_state& runtime) noexcept;

}  // namespace weft::detail
