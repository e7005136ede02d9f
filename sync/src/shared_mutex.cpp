// The state is a bit for a writer, a `contended` bit and the count of readers. While `contended` is set, every change
// is made under waiters_lock_, apart from the leaving of a reader that isn't the last. Whoever gets the mutex may
// destroy it at once, and the destructor waits for that lock.
//
// As with weft::mutex, an unlock usually just wakes waiters and leaves the state at zero. A writer that it woke then
// answers for those who are still listed, and marks the state again. Always handing over would be simpler, but a mix of
// readers and writers then falls into a convoy in which every operation parks.
#include <weft/detail/misuse.hpp>
#include <weft/shared_mutex.hpp>

#include "sync/src/lock_request.hpp"

namespace weft {

using namespace detail;

namespace {

constexpr std::uint64_t writing = 1, contended = 2, one_reader = 4;

}  // namespace

// Every way in acquires, and pairs with the release in every way out.
bool shared_mutex::try_lock_as(const fiber& self) noexcept {
  std::uint64_t free = 0;
  if (!state_.compare_exchange_strong(free, writing, acquire, relaxed)) return false;
  writer_.store(self.identity(), relaxed);
  return true;
}

bool shared_mutex::try_lock() noexcept { return try_lock_as(current_fiber()); }

bool shared_mutex::try_lock_shared() noexcept {
  for (std::uint64_t seen = state_.load(relaxed); !(seen & (writing | contended));)
    if (state_.compare_exchange_weak(seen, seen + one_reader, acquire, relaxed)) return true;
  return false;
}

bool shared_mutex::write_or_mark_contended() noexcept {
  const std::uint64_t taken = writers_.empty() && readers_.empty() ? writing : writing | contended;
  for (std::uint64_t seen = state_.load(relaxed);;)
    if (state_.compare_exchange_weak(seen, seen == 0 ? taken : seen | contended, acquire, relaxed)) return seen == 0;
}

bool shared_mutex::read_or_mark_contended(bool was_woken) noexcept {
  for (std::uint64_t seen = state_.load(relaxed);;) {
    const bool may_read = !(seen & writing) && (was_woken || !(seen & contended) || writers_.empty());
    if (state_.compare_exchange_weak(seen, may_read ? seen + one_reader : seen | contended, acquire, relaxed))
      return may_read;
  }
}

bool shared_mutex::lock_by(clock::time_point limit) noexcept {
  fiber& self = enter_wait();
  if (try_lock_as(self)) return true;
  if (!lock_request(self).pursue({"shared_mutex lock", this, describe}, writers_, waiters_lock_, limit,
                                 [this](bool) { return write_or_mark_contended(); })) {
    give_up_writing();
    return false;
  }
  writer_.store(self.identity(), relaxed);
  return true;
}

wait_subject shared_mutex::describe(const void* awaited) {
  const auto& lock = *static_cast<const shared_mutex*>(awaited);
  const std::uint64_t state = lock.state_.load(relaxed);
  if (state < one_reader) return {address_text(awaited), state & writing ? lock.writer_.load(relaxed) : 0};
  return {address_text(awaited) + ", held by " + std::to_string(state / one_reader) + " reader(s)"};
}

// Readers may be waiting for no other reason than that this writer was.
void shared_mutex::give_up_writing() noexcept {
  wakeups woken;
  const std::lock_guard guard(waiters_lock_);
  if ((state_.load(relaxed) & (writing | contended)) == contended && writers_.empty())
    state_.fetch_add(wake_readers(woken, true) - contended, acq_rel);
}

bool shared_mutex::lock_shared_by(clock::time_point limit) noexcept {
  fiber& self = enter_wait();
  return try_lock_shared() ||
         lock_request(self).pursue({"shared_mutex read lock", this, describe}, readers_, waiters_lock_, limit,
                                   [this](bool was_woken) { return read_or_mark_contended(was_woken); });
}

// Returns what those who were handed the mutex add to the state.
std::uint64_t shared_mutex::wake_readers(wakeups& woken, bool hand_to_all) noexcept {
  std::uint64_t admitted = 0;
  while (lock_request* reader = lock_request::claim_first(readers_, woken)) {
    reader->granted = hand_to_all || reader->demands_handoff;
    if (reader->granted) admitted += one_reader;
  }
  return admitted;
}

// For a mutex that nobody holds. Returns false if no writer waits.
bool shared_mutex::wake_writer(wakeups& woken) noexcept {
  lock_request* writer = lock_request::claim_first(writers_, woken);
  if (!writer) return false;
  writer->granted = writer->demands_handoff;
  if (writer->granted) writer_.store(writer->self.identity(), relaxed);
  state_.store(writer->granted ? writing | contended : 0, release);
  return true;
}

void shared_mutex::unlock() noexcept {
  std::uint64_t seen = writing;
  if (state_.compare_exchange_strong(seen, 0, release, relaxed)) return;
  if (!(seen & writing)) misuse("unlock of a shared_mutex that no writer holds");

  wakeups woken;
  const std::lock_guard guard(waiters_lock_);
  const std::uint64_t admitted = wake_readers(woken, false);
  if (admitted != 0 || !wake_writer(woken)) state_.store(writers_.empty() ? admitted : admitted | contended, release);
}

void shared_mutex::unlock_shared() noexcept {
  for (std::uint64_t seen = state_.load(relaxed); seen != (one_reader | contended);) {
    if (seen < one_reader) misuse("unlock_shared of a shared_mutex that no reader holds");
    if (state_.compare_exchange_weak(seen, seen - one_reader, release, relaxed)) return;
  }

  wakeups woken;
  const std::lock_guard guard(waiters_lock_);
  if (state_.fetch_sub(one_reader, acq_rel) != (one_reader | contended)) return;
  if (!wake_writer(woken)) state_.store(wake_readers(woken, true), release);
}

}  // namespace weft
