// The constants that decide which fiber runs when, and on which thread. Some other thresholds are half or twice one of
// these, and say why where they are used.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace weft::detail::tuning {

using duration = std::chrono::nanoseconds;
using namespace std::chrono_literals;

// The queues.

/// The size of each ring, and of the child stack. More jobs than this count as a backlog, which no yield waits for.
inline constexpr std::uint32_t ring_size = 256;
/// A turn that spawns more jobs than this is queueing bulk work, and is no node of a tree.
inline constexpr std::uint32_t widest_fork = 16;
/// How often in a row the run-next slot is used while others wait. Two fibers that wake each other share warm caches,
/// but must not get much more than their share.
inline constexpr std::uint32_t longest_handoff_chain = 8;
/// A tree is split when it has had this many time slices, and again at each power of it. Without splits an old branch
/// could starve, and each split keeps more stacks alive.
inline constexpr std::uint32_t tree_split_factor = 16;
/// Started fibers have clients waiting. Queued jobs get one in so many of their turns, or that part of their time.
inline constexpr std::size_t turns_per_job = 16;
/// Each priority gets this many times the time of the next.
inline constexpr int priority_ratio = 4;
/// How often a fiber goes ahead of the queue after a batched socket call. A request and its reply need no more.
inline constexpr std::uint32_t batched_calls_per_turn = 4;

// A worker's time.

/// How often a busy worker does its maintenance. That costs about 50 ns, and bounds how late its timers fire.
inline constexpr duration tick_period = 50us;
/// The most turns, or calls that could have parked, between two readings of the clock, which costs more than a switch.
inline constexpr std::int32_t steps_per_clock_reading = 128;
/// The most turns before the first tick after being idle. The new work may be much slower than the last.
inline constexpr std::uint64_t turns_after_idling = 4;
/// How long a fiber whose waits all succeed at once keeps its worker. Giving way costs a few hundred nanoseconds.
inline constexpr duration time_slice = 100us;
/// The same at background priority, where a poll follows each slice. A request may need several turns, and would
/// otherwise wait for a poll period before each.
inline constexpr duration background_slice = 20us;
/// How often a busy worker polls its sockets. An empty poll costs about a microsecond, so that is half a percent.
inline constexpr duration poll_period = 250us;

// Stealing.

/// About what it costs to move a fiber to another worker. Shorter turns are better left where they are.
inline constexpr duration migration_cost = 5us;
/// The longest that a thief holds back after steals that didn't pay. Waking it from sleep would take about as long.
inline constexpr duration longest_steal_backoff = 20us;
/// The most workers that search at once. More would only fight over the same queues.
inline constexpr std::size_t most_searchers = 4;

// The watcher and the spares.

/// How often the watcher looks at busy workers. A worker that two looks find in the same turn is stuck.
inline constexpr duration watch_period = 1ms;
/// How often it looks beside a trickle of work. It doesn't stop, because restarting it costs a worker a system call.
inline constexpr duration longest_watch_period = 8ms;
/// Fewer turns than this in a watch period are a trickle. A look costs about as much as a small request.
inline constexpr std::uint64_t turns_worth_a_look = 3;
/// Workers that have found no time to sleep for so long can't keep up, and may get a spare.
inline constexpr duration overload_time = 5ms;
/// A spare is dismissed when so many looks in a row found it unneeded. It outlasts the gap between two long turns.
inline constexpr std::size_t looks_before_dismissal = 20;
/// The spares for each worker that may stand in for computations. More would move the backlog into the kernel's run
/// queue, where nothing can measure or order it. With one, a timer beside a few computations is tens of ms late.
inline constexpr std::size_t computing_spares_per_worker = 4;
/// If no computation begins or ends for so long, they may all be spinning for a fiber that has no thread.
inline constexpr duration no_progress_time = 250ms;
/// An inactive spare retires after so long. That keeps a steady load from opening its descriptors again and again.
inline constexpr duration spare_keep_alive = 1000ms;
/// A stall of this length is no longer part of normal scheduling. No priority is charged more for one turn, the watcher
/// blames no fiber for a longer gap between two looks, and it waits this long after a spare has failed to start.
inline constexpr duration long_stall = 100ms;

}  // namespace weft::detail::tuning
