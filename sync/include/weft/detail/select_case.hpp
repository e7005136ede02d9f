// The part of select that doesn't depend on the types of its cases, and is compiled once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <weft/clock.hpp>
#include <weft/detail/channel_core.hpp>
#include <weft/detail/wait_list.hpp>
#include <weft/result.hpp>

namespace weft {

class event;
class ticker;

namespace detail {

class supervisor;

/// One thing that a select may wait for. As it is made, it is never ready.
struct select_case {
  /// Completes the case if it is ready. It is called under `lock`, if there is one.
  using attempt_function = transfer_state (*)(select_case& self, wakeups& woken);

  void wait_in(wait_list& waiters, spin_lock& guard, void* primitive, attempt_function how) noexcept {
    list = &waiters;
    lock = &guard;
    object = primitive;
    attempt = how;
  }

  attempt_function attempt = nullptr;
  void* object = nullptr;
  spin_lock* lock = nullptr;
  wait_list* list = nullptr;
  transfer exchange{nullptr};
  wait_link link;
  clock::time_point due = never;                     // without a list: when the attempt is worth repeating
  clock::duration timeout = clock::duration::max();  // instead of an attempt: how long to wait for the others
  bool is_default = false;
  bool holds_lock = false;
};

inline transfer_state done_if(bool ready) noexcept { return ready ? transfer_state::done : transfer_state::not_yet; }

void aim_at_send(select_case& entry, channel_core& core, void* value) noexcept;
void aim_at_recv(select_case& entry, channel_core& core, void* received) noexcept;
void aim_at(select_case& entry, event& awaited) noexcept;
void aim_at(select_case& entry, supervisor& children) noexcept;
void aim_at(select_case& entry, ticker& ticks) noexcept;
void aim_at(select_case& entry, clock::time_point when) noexcept;
inline void aim_at(select_case& entry, clock::duration timeout) noexcept { entry.timeout = timeout; }

struct default_case {};
inline void aim_at(select_case& entry, default_case) noexcept { entry.is_default = true; }

/// Completes exactly one case, and returns its position. `order` is scratch space of the same size.
result<std::size_t> select_one(std::span<select_case> cases, std::span<select_case*> order);

}  // namespace detail
}  // namespace weft
