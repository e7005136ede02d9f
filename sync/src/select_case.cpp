#include <weft/detail/select_case.hpp>
#include <weft/detail/supervisor.hpp>
#include <weft/ticker.hpp>

#include "runtime/src/clock.hpp"
#include "sync/src/channel_core.hpp"

namespace weft::detail {

void aim_at_send(select_case& entry, channel_core& core, void* value) noexcept {
  entry.exchange.value = value;
  entry.wait_in(core.senders, core.lock, &core, [](select_case& self, wakeups& woken) {
    return static_cast<channel_core*>(self.object)->send_now(self.exchange.value, woken);
  });
}

void aim_at_recv(select_case& entry, channel_core& core, void* received) noexcept {
  entry.exchange.value = received;
  entry.wait_in(core.receivers, core.lock, &core, [](select_case& self, wakeups& woken) {
    return static_cast<channel_core*>(self.object)->recv_now(self.exchange.value, woken);
  });
}

void aim_at(select_case& entry, supervisor& children) noexcept {
  children.refuse_own_child();
  entry.wait_in(children.joiners(), children.lock(), &children, [](select_case& self, wakeups&) {
    return done_if(static_cast<supervisor*>(self.object)->none_left());
  });
}

void aim_at(select_case& entry, ticker& ticks) noexcept {
  entry.object = &ticks;
  entry.attempt = [](select_case& self, wakeups&) {
    auto& source = *static_cast<ticker*>(self.object);
    self.due = source.next_tick();
    return done_if(has_passed(self.due) && source.try_wait());
  };
}

void aim_at(select_case& entry, clock::time_point when) noexcept {
  entry.due = when;
  entry.attempt = [](select_case& self, wakeups&) { return done_if(has_passed(self.due)); };
}

}  // namespace weft::detail
