// Select tries its cases one by one in a random order, which finds a ready one for the price of one lock. Only if that
// fails does it take all the locks, in address order: to see that none is ready at one instant, and to join every list
// before any waker can come.
#include <algorithm>
#include <functional>
#include <weft/detail/select_case.hpp>

#include "runtime/src/clock.hpp"
#include "runtime/src/waiter.hpp"
#include "sync/src/channel_core.hpp"

namespace weft::detail {
namespace {

using case_list = std::span<select_case*>;

void list_as_written(std::span<select_case> cases, case_list order) noexcept {
  for (std::size_t index = 0; index < cases.size(); ++index) order[index] = &cases[index];
}

class all_locks {
 public:
  /// Leaves `order` as the cases were written, so that no address has a say in what a simulation does.
  all_locks(std::span<select_case> cases, case_list order) noexcept : cases_(order) {
    std::ranges::sort(order, std::less<>(), &select_case::lock);
    const spin_lock* last = nullptr;
    for (select_case* each : order) {
      each->holds_lock = each->lock != std::exchange(last, each->lock);
      if (each->holds_lock) each->lock->lock();
    }
    list_as_written(cases, order);
  }
  all_locks(const all_locks&) = delete;
  all_locks& operator=(const all_locks&) = delete;
  ~all_locks() { unlock(); }

  void unlock() noexcept {
    for (const select_case* each : std::exchange(cases_, {}))
      if (each->holds_lock) each->lock->unlock();
  }

 private:
  case_list cases_;
};

bool complete(select_case& tried, wakeups& woken) {
  if (tried.attempt) tried.exchange.state = tried.attempt(tried, woken);
  return tried.exchange.state != transfer_state::not_yet;
}

bool lock_and_complete(select_case& tried) {
  wakeups woken;
  if (!tried.lock) return complete(tried, woken);
  const std::lock_guard guard(*tried.lock);
  return complete(tried, woken);
}

// It shuffles only as far as it gets. Every case that is ready has the same chance.
template <class Attempt>
select_case* first_in_random_order(fiber& self, case_list cases, Attempt attempt) {
  for (; !cases.empty(); cases = cases.subspan(1)) {
    std::swap(cases[0], cases[self.luck.below(cases.size())]);
    if (attempt(*cases[0])) return cases[0];
  }
  return nullptr;
}

/// What a select does if nothing else is ready by `when`.
struct last_resort {
  explicit last_resort(std::span<select_case> cases) noexcept {
    select_case* otherwise = nullptr;
    clock::duration shortest = clock::duration::max();
    for (select_case& each : cases) {
      if (each.is_default) otherwise = &each;
      if (each.timeout < shortest) shortest = each.timeout, chosen = &each;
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

// It compares addresses and reads no primitive, since a waker may have destroyed one.
wait_subject describe_cases(const void* cases) {
  return {listed(*static_cast<const case_list*>(cases), [](const select_case* one) -> std::string {
    if (!one->list) return "";
    if (!one->exchange.value) return "event or task " + address_text(one->object);
    const bool sends = one->list == &static_cast<const channel_core*>(one->object)->senders;
    return (sends ? "send to " : "receive from ") + address_text(one->object);
  })};
}

// Gives null if nothing was completed: a time came, or a waker's move of the value threw.
result<select_case*> park_on_all(fiber& self, case_list cases, all_locks& locks, clock::time_point until) noexcept {
  for (const select_case* each : cases) until = std::min(until, each->due);
  waiter wait(self, {"select", &cases, describe_cases}, interruptible, until);
  for (select_case* each : cases) {
    each->link.payload = &each->exchange;
    if (each->list) wait.join(*each->list, each->link);
  }
  wait.open();
  locks.unlock();
  const wait_outcome outcome = wait.park();

  select_case* winner = nullptr;
  for (select_case* each : cases) {
    if (each->list) wait.leave(each->link, *each->lock);
    if (wait.was_won_by(each->link)) winner = each;
  }
  if (outcome.interrupted()) return outcome.interrupt;
  const bool move_threw = winner && winner->exchange.value && winner->exchange.state == transfer_state::not_yet;
  return move_threw ? nullptr : winner;
}

result<select_case*> choose(std::span<select_case> cases, case_list order) {
  fiber& self = enter_wait();
  if (const std::errc reason = pending_interrupt(self); reason != std::errc{}) return reason;
  if (select_case* ready = first_in_random_order(self, order, lock_and_complete)) return ready;

  for (const last_resort fallback(cases);;) {
    wakeups woken;
    all_locks locks(cases, order);
    if (select_case* ready = first_in_random_order(self, order, [&](select_case& one) { return complete(one, woken); }))
      return ready;
    if (has_passed(fallback.when)) return fallback.chosen;
    if (const result<select_case*> won = park_on_all(self, order, locks, fallback.when); !won || *won) return won;
    if (const std::errc reason = pending_interrupt(self); reason != std::errc{} && !has_passed(fallback.when))
      return reason;
  }
}

}  // namespace

result<std::size_t> select_one(std::span<select_case> cases, std::span<select_case*> order) {
  list_as_written(cases, order);
  const result<select_case*> chosen = choose(cases, order);
  if (!chosen) return chosen.error();
  return static_cast<std::size_t>(*chosen - cases.data());
}

}  // namespace weft::detail
