// The part of select that doesn't depend on the types of its cases, and is compiled once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <weft/clock.hpp>
#include <weft/detail/channel_core.hpp>
#include <weft/detail/descriptor_interest.hpp>
#include <weft/detail/wait_list.hpp>
#include <weft/result.hpp>

namespace weft {

class event;
class ticker;

namespace detail {

class supervisor;

/// One thing that a select may wait for. Most selects never wait, so making one writes as little as it can.
struct select_case {
  enum class kind : std::uint8_t {
    never_ready,
    send,
    recv,
    event,
    children,
    permit,
    subscription,
    descriptor,
    ticker,
    time,
    other_time,
    timeout,
    otherwise
  };

  select_case() noexcept {}  // NOLINT(modernize-use-equals-default): the union would delete that.

  kind what = kind::never_ready;
  union {
    void* object;             // what `what` names, such as a channel_core
    clock::time_point when;   // of kind::time
    clock::duration timeout;  // how long to wait for the others
  };
  transfer exchange{nullptr};
  union {
    wait_seat seat;  // made only when no case was ready at first. One that only time can make ready has no list
  };
};

inline void aim(select_case& entry, select_case::kind what, void* object, void* value = nullptr) noexcept {
  entry.what = what;
  entry.object = object;
  entry.exchange.value = value;
}

void aim_at(select_case& entry, supervisor& children) noexcept;
inline void aim_at(select_case& entry, event& awaited) noexcept { aim(entry, select_case::kind::event, &awaited); }
inline void aim_at(select_case& entry, ticker& ticks) noexcept { aim(entry, select_case::kind::ticker, &ticks); }
inline void aim_at(select_case& entry, clock::time_point when) noexcept {
  entry.what = select_case::kind::time;
  std::construct_at(&entry.when, when);
}
inline void aim_at(select_case& entry, clock::duration timeout) noexcept {
  entry.what = select_case::kind::timeout;
  entry.timeout = timeout;
}

struct time_on_other_clock {
  clock::time_point estimate;
  bool (*has_come_or_estimate_again)(time_on_other_clock&) noexcept;
};
inline void aim_at(select_case& entry, time_on_other_clock& limit) noexcept {
  aim(entry, select_case::kind::other_time, &limit);
}

template <class TimePoint>
struct time_on : time_on_other_clock {
  explicit time_on(TimePoint limit) noexcept : time_on_other_clock{to_time_point(limit), ask_clock}, when(limit) {}

  static bool ask_clock(time_on_other_clock& erased) noexcept {
    const TimePoint limit = static_cast<time_on&>(erased).when;
    if (has_come(limit)) return true;
    erased.estimate = to_time_point(limit);
    return false;
  }

  TimePoint when;
};

inline void aim_at(select_case& entry, descriptor_interest& interest) noexcept {
  aim(entry, select_case::kind::descriptor, &interest);
}

struct default_case {};
inline void aim_at(select_case& entry, default_case) noexcept { entry.what = select_case::kind::otherwise; }

/// Completes exactly one case, and returns its position. `order` is scratch space of the same size.
result<std::size_t> select_one(std::span<select_case> cases, std::span<select_case*> order);
/// The same if any is a descriptor's.
result<std::size_t> select_with_descriptors(std::span<select_case> cases, std::span<select_case*> order);

}  // namespace detail
}  // namespace weft
