#include "runtime/src/poll/call_batch.hpp"

#include <sys/socket.h>

#include <mutex>

#include "runtime/src/base/system_call.hpp"
#include "runtime/src/dispatch/dispatcher.hpp"
#include "runtime/src/poll/poller.hpp"

namespace weft::detail {
namespace {

[[gnu::always_inline]] inline long make_alone(int fd, const stream_call& call) noexcept {
  if (call.what == stream_call::kind::receive)
    return call.size == 0 ? 0 : system_call(SYS_recvfrom, fd, call.data, call.size, MSG_DONTWAIT, nullptr, nullptr);
  if (call.what == stream_call::kind::send)
    return system_call(SYS_sendto, fd, call.data, call.size, MSG_DONTWAIT | MSG_NOSIGNAL, nullptr, 0);
  return system_call(SYS_sendmsg, fd, call.data, MSG_DONTWAIT | MSG_NOSIGNAL);
}

[[gnu::always_inline]] inline long make_alone_if_open(descriptor_key key, const stream_call& call) noexcept {
  const descriptor::use held(descriptor::of(key), key);
  return held ? make_alone(number_of(key), call) : -EBADF;
}

}  // namespace

long make_stream_call(fiber& self, descriptor_key key, const stream_call& call) noexcept {
  return self.host ? self.host->events().calls().make(self, key, call) : make_alone_if_open(key, call);
}

void make_batched_calls() noexcept {
  if (dispatcher* here = current_dispatcher()) here->events().calls().submit(*here);
}

inline bool call_batch::is_worth_joining(fiber& self, const stream_call& call) const noexcept {
  if (!is_enabled_.load(relaxed) || !ring_.is_open()) return false;
  // A fiber under a thread lock switches only to wait, and a pinned one has no place ahead of the queue.
  if (self.pins != 0 || self.thread_locks != 0 || call.size == 0 || call.size > largest_call) return false;
  if (!empty()) return true;
  // No reply should wait for the next fiber's computing. And a trace shows each turn as the program has written it.
  dispatcher& own = *self.host;
  return own.ready().has_queued_alike() && !own.chores().has_slow_turns() && !own.is_observed();
}

inline long call_batch::make(fiber& self, descriptor_key key, const stream_call& call) noexcept {
  dispatcher& own = *self.host;
  const std::uint32_t calls_before =
      own.ready().progress(self.priority) == progress_when_continued_ ? batches_in_a_row_ : 0;
  if (calls_before == most_in_a_turn || !is_worth_joining(self, call)) {
    submit(own);
    return make_alone_if_open(key, call);
  }

  entry waiting{self, key, call};
  std::unique_lock guard(lock_);
  const std::size_t size = size_.load(relaxed) + 1;
  entries_[size - 1] = &waiting;
  size_.store(size, relaxed);
  guard.unlock();
  if (size == 1) opened_at_ = own.chores().last_measured();
  if (size == entries_.size()) own.chores().make_due();
  own.release_children();
  own.suspend(self);

  call_batch& resumed_on = self.host->events().calls();
  resumed_on.progress_when_continued_ = self.host->ready().progress(self.priority);
  resumed_on.batches_in_a_row_ = calls_before + 1;
  return waiting.outcome;
}

[[gnu::noinline]] bool call_batch::submit_some(dispatcher& own) noexcept {
  std::unique_lock guard(lock_);
  // Only the owner writes the entries, so they stay as they are.
  const auto taken = std::span(entries_).first(size_.load(relaxed));
  size_.store(0, relaxed);
  guard.unlock();
  if (taken.empty()) return false;

  if (taken.size() == 1) {
    taken[0]->outcome = make_alone_if_open(taken[0]->key, taken[0]->call);
  } else {
    make_together(taken);
  }
  const bool are_several_ready = taken.size() > 1 || !own.ready().empty() || own.running();
  for (entry* each : taken) own.ready().push_continued(each->caller);
  if (are_several_ready) own.offer_work();
  return true;
}

void call_batch::make_together(std::span<entry* const> entries) noexcept {
  std::size_t count = 0;
  for (entry* each : entries)
    if (descriptor::of(each->key).retain(each->key)) requests_[count++] = {&each->call, each->key, &each->outcome};
  const auto open = std::span(requests_).first(count);
  for (const call_ring::request& refused : open.subspan(ring_.make(open)))
    *refused.outcome = make_alone(number_of(refused.key), *refused.call);
  for (const call_ring::request& made : open) descriptor::of(made.key).release_use(made.key);
}

// The lock is held throughout, so an owner that comes back can't overtake these.
void call_batch::make_for_stuck_owner(wakeups& woken) noexcept {
  if (empty()) return;
  const std::unique_lock guard(lock_, std::try_to_lock);
  if (!guard) return;
  for (entry* each : std::span(entries_).first(size_.load(relaxed))) {
    each->outcome = make_alone_if_open(each->key, each->call);
    woken.add(each->caller);
  }
  size_.store(0, release);
}

}  // namespace weft::detail
