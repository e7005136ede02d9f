// What a select is made of, whether it has descriptors among its cases or not.
#pragma once

#include <algorithm>
#include <new>
#include <span>
#include <type_traits>
#include <weft/detail/select_case.hpp>

#include "runtime/src/base/clock.hpp"
#include "runtime/src/wait/waiter.hpp"
#include "sync/src/select_kinds.hpp"

namespace weft::detail {

using case_list = std::span<select_case*>;

static_assert(std::is_trivially_destructible_v<wait_seat>, "nobody destroys a seat");

inline void list_as_written(std::span<select_case> cases, case_list order) noexcept {
  for (std::size_t index = 0; index < cases.size(); ++index) order[index] = &cases[index];
}

inline bool complete(select_case& tried, wakeups& woken, spent_element& spent) {
  tried.exchange.state = attempt(tried, woken, spent);
  return tried.exchange.state != transfer_state::not_yet;
}

/// A select that wakes in vain waits again in the same seats, so that it keeps its place in each line.
inline void make_seats(std::span<select_case> cases) noexcept {
  using enum select_case::kind;
  for (select_case& each : cases) {
    new (&each.seat) wait_seat(seat_for(each));
    each.seat.keeps_place = each.what == send || each.what == recv || each.what == permit;
    each.seat.link.payload = &each.exchange;
  }
}

/// complete(), for a case that has its seat. While the select was awake, an event may have been set and reset.
inline bool complete_seated(select_case& tried, wakeups& woken, spent_element& spent) {
  return complete(tried, woken, spent) ||
         (tried.what == select_case::kind::event && access::was_set_since(object_of<event>(tried), tried.seat));
}

[[gnu::noinline]] inline bool lock_and_complete(select_case& tried, spent_element& spent) {
  wakeups woken;
  // An event is often shared by every request, and can be asked without its lock.
  spin_lock* const lock = tried.what == select_case::kind::event ? nullptr : seat_for(tried).lock;
  if (!lock) return complete(tried, woken, spent);
  const std::lock_guard guard(*lock);
  return complete(tried, woken, spent);
}

// A receive, the commonest case, is settled here unless a sender has to be woken.
[[gnu::always_inline]] inline bool try_alone(select_case& tried, spent_element& spent) {
  if (tried.what == select_case::kind::recv) {
    auto& core = object_of<channel_core>(tried);
    const std::lock_guard guard(core.lock);
    if (core.senders.empty()) {
      tried.exchange.state = core.recv_from_buffer(tried.exchange.value, spent);
      return tried.exchange.state != transfer_state::not_yet;
    }
  }
  return lock_and_complete(tried, spent);
}

// It shuffles only as far as it gets. Every case that is ready has the same chance.
template <class Complete>
[[gnu::always_inline]] inline select_case* first_in_random_order(fiber& self, case_list cases, Complete completes) {
  for (; !cases.empty(); cases = cases.subspan(1)) {
    std::swap(cases[0], cases[random_below(self, cases.size())]);
    if (completes(*cases[0])) return cases[0];
  }
  return nullptr;
}

/// What a select does if nothing else is ready by `when`.
struct last_resort {
  explicit last_resort(std::span<select_case> cases) noexcept {
    select_case* otherwise = nullptr;
    clock::duration shortest = clock::duration::max();
    for (select_case& each : cases) {
      if (each.what == select_case::kind::otherwise) otherwise = &each;
      if (each.what == select_case::kind::timeout && each.timeout < shortest) shortest = each.timeout, chosen = &each;
    }
    if (shortest == clock::duration::zero()) {
      when = {};
    } else if (otherwise) {
      when = {}, chosen = otherwise;
    } else if (chosen) {
      when = to_time_point(shortest);
    }
  }

  select_case* chosen = nullptr;
  clock::time_point when = never;
};

inline wait_subject describe_cases(const void* cases) {
  return {listed(*static_cast<const case_list*>(cases), [](const select_case* one) { return describe(*one); })};
}

/// The case that a waker has completed. Null if none has: a time came, a waker's move of the value threw, or a
/// subscription was only told to look again.
inline select_case* completed_by_waker(case_list cases, const waiter& wait) noexcept {
  for (select_case* each : cases)
    if (wait.was_won_by(each->seat.link))
      return each->exchange.value && each->exchange.state == transfer_state::not_yet ? nullptr : each;
  return nullptr;
}

}  // namespace weft::detail
