#include "sync/src/channel_core.hpp"

#include <mutex>

#include "runtime/src/wait/waiter.hpp"

namespace weft::detail {
namespace {

struct sending {
  static constexpr const char* action = "channel send";
  static constexpr auto queue = &channel_core::senders;
  static constexpr auto quick_slot = &channel_core::quick_room;
  [[gnu::always_inline]] static transfer_state attempt(channel_core& core, void* value, wakeups& woken,
                                                       spent_element&) {
    return core.send_now(value, woken);
  }
};

struct receiving {
  static constexpr const char* action = "channel receive";
  static constexpr auto queue = &channel_core::receivers;
  static constexpr auto quick_slot = &channel_core::quick_value;
  [[gnu::always_inline]] static transfer_state attempt(channel_core& core, void* value, wakeups& woken,
                                                       spent_element& spent) {
    return core.recv_now(value, woken, spent);
  }
};

template <class Side>
result<void> transfer_or_fail(channel_core& core, void* value) {
  spent_element spent;
  wakeups woken;
  const std::lock_guard guard(core.lock);
  return status_of(Side::attempt(core, value, woken, spent));
}

template <class Side>
[[gnu::always_inline]] inline result<void> transfer_or_wait(channel_core& core, void* value) {
  fiber& self = enter_wait();
  spent_element spent;
  for (transfer own{value};;) {
    if (const std::errc reason = pending_interrupt(self); reason != std::errc{}) [[unlikely]]
      return reason;
    wakeups woken;
    std::unique_lock guard(core.lock);
    if (const auto state = Side::attempt(core, value, woken, spent); state != transfer_state::not_yet)
      return status_of(state);
    wait_link link{.payload = &own};
    const auto outcome = waiter(self, {Side::action, &core}, interruptible).wait_in(core.*Side::queue, link, guard);
    if (outcome.interrupted()) [[unlikely]]
      return outcome.interrupt;
    if (own.state != transfer_state::not_yet) [[likely]]
      return status_of(own.state);
  }
}

// It calls nothing, and so needs no frame: whatever is unusual is left to transfer_or_wait().
template <class Side>
[[gnu::always_inline]] inline locked_slot lock_slot(channel_core& core) noexcept {
  if (core.capacity() == 0) return {};
  fiber* const self = current_fiber_if_any();
  if (!self || !try_fast_path(*self) || !core.lock.try_lock()) return {};
  void* const slot = (core.*Side::quick_slot)();
  if (!slot) {
    core.lock.unlock();
    return {};
  }
  return {slot, &core.lock};
}

}  // namespace

// The receiver that made room has its value already, so what the move throws isn't its concern. The sender tries
// again, and meets the exception itself.
void channel_core::refill(wakeups& woken) noexcept {
  while (transfer* sender = claim(senders, woken)) {
    try {
      buffer_.push(sender->value);
      sender->state = transfer_state::done;
      return;
    } catch (...) {
      sender->state = transfer_state::not_yet;
    }
  }
}

void channel_core::close(wakeups& woken) noexcept {
  closed_ = true;
  for (wait_list* waiters : {&receivers, &senders})
    while (transfer* waiting = claim(*waiters, woken)) waiting->state = transfer_state::closed;
}

std::shared_ptr<channel_core> make_channel(const element_type& type, std::size_t capacity) {
  return std::make_shared<channel_core>(type, capacity);
}

locked_slot channel_lock_room(channel_core& core) noexcept { return lock_slot<sending>(core); }

locked_slot channel_lock_value(channel_core& core) noexcept { return lock_slot<receiving>(core); }

locked_slot channel_lock_value(channel_core& core, spent_element& spent) noexcept {
  const locked_slot taken = lock_slot<receiving>(core);
  if (taken.slot) core.leave_to(spent, taken.slot);
  return taken;
}

result<void> channel_send(channel_core& core, void* value) { return transfer_or_wait<sending>(core, value); }

result<void> channel_recv(channel_core& core, void* received) { return transfer_or_wait<receiving>(core, received); }

result<void> channel_try_send(channel_core& core, void* value) { return transfer_or_fail<sending>(core, value); }

result<void> channel_try_recv(channel_core& core, void* received) {
  return transfer_or_fail<receiving>(core, received);
}

void channel_close(channel_core& core) noexcept {
  wakeups woken;
  const std::lock_guard guard(core.lock);
  core.close(woken);
}

bool channel_is_closed(channel_core& core) noexcept {
  const std::lock_guard guard(core.lock);
  return core.is_closed();
}

std::size_t channel_size(channel_core& core) noexcept {
  const std::lock_guard guard(core.lock);
  return core.size();
}

std::size_t channel_capacity(const channel_core& core) noexcept { return core.capacity(); }

}  // namespace weft::detail
