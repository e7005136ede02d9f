// What select has to know of each kind of case.
#pragma once

#include <weft/detail/access.hpp>
#include <weft/detail/broadcast_core.hpp>
#include <weft/detail/select_case.hpp>
#include <weft/detail/supervisor.hpp>
#include <weft/event.hpp>
#include <weft/semaphore.hpp>
#include <weft/ticker.hpp>

#include "runtime/src/base/clock.hpp"
#include "runtime/src/wait/waiter.hpp"
#include "sync/src/channel_core.hpp"

namespace weft::detail {

template <class T>
T& object_of(const select_case& entry) noexcept {
  return *static_cast<T*>(entry.object);
}

inline wait_seat seat_for(const select_case& entry) noexcept {
  switch (entry.what) {
    using enum select_case::kind;
    case send:
      return {&object_of<channel_core>(entry).lock, &object_of<channel_core>(entry).senders};
    case recv:
      return {&object_of<channel_core>(entry).lock, &object_of<channel_core>(entry).receivers};
    case event:
      return access::seat(object_of<weft::event>(entry));
    case children:
      return {&object_of<supervisor>(entry).lock(), &object_of<supervisor>(entry).joiners()};
    case permit:
      return access::seat(object_of<semaphore>(entry));
    case subscription:
      return object_of<broadcast_cursor>(entry).seat();
    default:
      return {};
  }
}

/// Completes the case if it is ready. It needs the lock of the case's seat, if that has one.
[[gnu::always_inline]] inline transfer_state attempt(const select_case& entry, wakeups& woken, spent_element& spent) {
  auto done_if = [](bool ready) { return ready ? transfer_state::done : transfer_state::not_yet; };
  switch (entry.what) {
    using enum select_case::kind;
    case send:
      return object_of<channel_core>(entry).send_now(entry.exchange.value, woken);
    case recv:
      return object_of<channel_core>(entry).recv_now(entry.exchange.value, woken, spent);
    case event:
      return done_if(object_of<weft::event>(entry).is_set());
    case children:
      return done_if(object_of<supervisor>(entry).none_left());
    case permit:
      return done_if(access::take(object_of<semaphore>(entry)));
    case subscription: {
      auto& taken = *static_cast<result<shared_value>*>(entry.exchange.value);
      taken = object_of<broadcast_cursor>(entry).take();
      return done_if(taken.error() != errc::would_block);
    }
    case descriptor: {
      auto& interest = object_of<descriptor_interest>(entry);
      return done_if(std::exchange(interest.is_ready, false) && (!interest.take || interest.take(interest)));
    }
    case ticker: {
      auto& source = object_of<weft::ticker>(entry);
      return done_if(has_passed(source.next_tick()) && source.try_wait());
    }
    case time:
      return done_if(has_passed(entry.when));
    case other_time: {
      auto& limit = object_of<time_on_other_clock>(entry);
      return done_if(has_passed(limit.estimate) && limit.has_come_or_estimate_again(limit));
    }
    default:
      return transfer_state::not_yet;
  }
}

/// It reads no primitive, since a waker may have destroyed one.
inline std::string describe(const select_case& entry) {
  switch (entry.what) {
    using enum select_case::kind;
    case send:
      return "send to " + address_text(entry.object);
    case recv:
      return "receive from " + address_text(entry.object);
    case event:
    case children:
      return "event or task " + address_text(entry.object);
    case permit:
      return "semaphore " + address_text(entry.object);
    case subscription:
      return "subscription " + address_text(entry.object);
    case descriptor:
      return "descriptor " + std::to_string(object_of<descriptor_interest>(entry).fd);
    default:
      return "";
  }
}

/// When the attempt is worth repeating although nobody has woken the select.
inline clock::time_point next_chance_of(const select_case& entry) noexcept {
  if (entry.what == select_case::kind::ticker) return object_of<ticker>(entry).next_tick();
  if (entry.what == select_case::kind::other_time) return object_of<time_on_other_clock>(entry).estimate;
  return entry.what == select_case::kind::time ? entry.when : never;
}

}  // namespace weft::detail
