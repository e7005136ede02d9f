// Select tries its cases one by one in a random order, which finds a ready one for the price of one lock. Only if that
// fails does it take all the locks, and wait.
#include <algorithm>
#include <new>
#include <type_traits>
#include <weft/detail/select_case.hpp>

#include "runtime/src/base/clock.hpp"
#include "runtime/src/wait/multi_wait.hpp"
#include "sync/src/select_kinds.hpp"

namespace weft::detail {
namespace {

using case_list = std::span<select_case*>;

static_assert(std::is_trivially_destructible_v<wait_seat>, "nobody destroys a seat");

void list_as_written(std::span<select_case> cases, case_list order) noexcept {
  for (std::size_t index = 0; index < cases.size(); ++index) order[index] = &cases[index];
}

bool complete(select_case& tried, wakeups& woken, spent_element& spent) {
  tried.exchange.state = attempt(tried, woken, spent);
  return tried.exchange.state != transfer_state::not_yet;
}

[[gnu::noinline]] bool lock_and_complete(select_case& tried, spent_element& spent) {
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
    std::swap(cases[0], cases[self.random.below(cases.size())]);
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

// It reads no primitive, since a waker may have destroyed one.
wait_subject describe_cases(const void* cases) {
  return {listed(*static_cast<const case_list*>(cases), [](const select_case* one) -> std::string {
    if (!one->seat.list) return "";
    if (!one->exchange.value) return "event or task " + address_text(one->object);
    return (one->what == select_case::kind::send ? "send to " : "receive from ") + address_text(one->object);
  })};
}

// Gives null if nothing was completed: a time came, or a waker's move of the value threw.
result<select_case*> park_on_all(fiber& self, case_list cases, multi_wait<select_case>& lists,
                                 clock::time_point until) noexcept {
  for (const select_case* each : cases) until = std::min(until, next_chance_of(*each));
  waiter wait(self, {"select", &cases, describe_cases}, interruptible, until);
  for (select_case* each : cases) each->seat.link.payload = &each->exchange;
  const wait_outcome outcome = lists.wait_with(wait);

  select_case* winner = nullptr;
  for (select_case* each : cases)
    if (wait.was_won_by(each->seat.link)) winner = each;
  if (outcome.interrupted()) return outcome.interrupt;
  const bool move_threw = winner && winner->exchange.value && winner->exchange.state == transfer_state::not_yet;
  return move_threw ? nullptr : winner;
}

[[gnu::noinline]] result<select_case*> wait_for_one(fiber& self, std::span<select_case> cases, case_list order,
                                                    spent_element& spent) {
  for (select_case& each : cases) new (&each.seat) wait_seat(seat_for(each));
  for (const last_resort fallback(cases);;) {
    wakeups woken;
    multi_wait lists(order);
    list_as_written(cases, order);  // so that no address has a say in what a simulation does
    if (select_case* ready =
            first_in_random_order(self, order, [&](select_case& one) { return complete(one, woken, spent); }))
      return ready;
    if (has_passed(fallback.when)) return fallback.chosen;
    if (const result<select_case*> won = park_on_all(self, order, lists, fallback.when); !won || *won) return won;
    if (const std::errc reason = pending_interrupt(self); reason != std::errc{} && !has_passed(fallback.when))
      return reason;
  }
}

}  // namespace

void aim_at(select_case& entry, supervisor& children) noexcept {
  children.refuse_own_child();
  aim(entry, select_case::kind::children, &children);
}

result<std::size_t> select_one(std::span<select_case> cases, std::span<select_case*> order) {
  fiber& self = enter_wait();
  if (const std::errc reason = pending_interrupt(self); reason != std::errc{}) return reason;
  list_as_written(cases, order);
  spent_element spent;
  const select_case* chosen =
      first_in_random_order(self, order, [&](select_case& one) { return try_alone(one, spent); });
  if (!chosen) {
    const result<select_case*> awaited = wait_for_one(self, cases, order, spent);
    if (!awaited) return awaited.error();
    chosen = *awaited;
  }
  return static_cast<std::size_t>(chosen - cases.data());
}

}  // namespace weft::detail
