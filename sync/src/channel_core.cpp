#include "sync/src/channel_core.hpp"

#include <mutex>

#include "runtime/src/waiter.hpp"

namespace weft::detail {
namespace {

using transfer_attempt = transfer_state (channel_core::*)(void*, wakeups&);

template <transfer_attempt Attempt>
result<void> transfer_or_fail(channel_core& core, void* value) {
  wakeups woken;
  const std::lock_guard guard(core.lock);
  return status_of((core.*Attempt)(value, woken));
}

template <transfer_attempt Attempt>
[[gnu::always_inline]] inline result<void> transfer_or_wait(channel_core& core, wait_list& queue, void* value,
                                                            const char* action) {
  fiber& self = enter_wait();
  for (transfer own{value};;) {
    if (const std::errc reason = pending_interrupt(self); reason != std::errc{}) return reason;
    wakeups woken;
    std::unique_lock guard(core.lock);
    own.state = (core.*Attempt)(value, woken);
    if (own.state == transfer_state::not_yet) {
      wait_link link{.payload = &own};
      const wait_outcome outcome = waiter(self, {action, &core}, interruptible).wait_in(queue, link, guard);
      if (outcome.interrupted()) return outcome.interrupt;
    }
    if (own.state != transfer_state::not_yet) return status_of(own.state);
  }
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

result<void> channel_send(channel_core& core, void* value) {
  return transfer_or_wait<&channel_core::send_now>(core, core.senders, value, "channel send");
}

result<void> channel_recv(channel_core& core, void* received) {
  return transfer_or_wait<&channel_core::recv_now>(core, core.receivers, received, "channel receive");
}

result<void> channel_try_send(channel_core& core, void* value) {
  return transfer_or_fail<&channel_core::send_now>(core, value);
}

result<void> channel_try_recv(channel_core& core, void* received) {
  return transfer_or_fail<&channel_core::recv_now>(core, received);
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

std::size_t channel_capacity(const channel_core& core) noexcept { return core.capacity; }

}  // namespace weft::detail
