// Who waits at some addresses, and whose locks they are. The hook keeps this beside libc's objects, which have no room
// for it. Entries lie on their owners' stacks, so nothing here allocates, and an allocator may call it.
//
// A waiter takes its place first, then looks at what it waits for, and only then parks. A waker changes that first, and
// then looks here. So one of them sees the other, and a wake-up that comes before the park is kept in the place.
#pragma once

#include <threads.h>

#include <boost/intrusive/set.hpp>
#include <cstdint>
#include <optional>
#include <utility>
#include <weft/detail/wait_list.hpp>

#include "runtime/src/base/cpu.hpp"
#include "runtime/src/wait/waiter.hpp"

namespace weft::detail {

enum class role : std::uint8_t {
  waiter,            // one is woken at a time
  sharer,            // all are woken together
  holder,            // holds that lock, and itself waits for something
  overdue,           // was woken for that lock and lost it again, or was waiting by then and has been woken since
  overdue_sharer,    // a sharer that has lost. No waiter is woken while there is one
  preferred_writer,  // wants a rwlock that prefers writers. No sharer is woken while there is one
};

class alignas(cache_line) wait_bucket {
 public:
  using key = std::pair<const void*, role>;

  /// It is in the bucket while it lives. Those with one key are in the order of their arrival.
  class entry : public boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>> {
   public:
    entry(wait_bucket& bucket, key at, bool goes_first = false) noexcept;
    entry(const entry&) = delete;
    entry& operator=(const entry&) = delete;
    ~entry();

    /// For a waiter or a sharer. Returns whether it was woken before `until`.
    bool park(const wait_reason& reason, clock::time_point until) noexcept;

   private:
    friend class wait_bucket;
    enum class stage : std::uint8_t { listed, woken, has_taken_wake_up };

    wait_bucket& bucket_;
    const key key_;
    role listed_as_ = key_.second;
    std::uint32_t ticket_ = 0;  // the order of arrival. All who are overdue for one lock share that of the first
    const fiber* const owner_ = current_fiber_if_any();
    const thrd_t thread_ = thrd_current();
    stage stage_ = stage::listed;
    wait_list parked_;
  };

  constexpr wait_bucket() = default;

  /// False only if there is none. These take no lock.
  bool may_have_any() const noexcept { return counts_.load(relaxed) != 0; }
  bool may_have_waiters() const noexcept { return static_cast<std::uint32_t>(counts_.load(relaxed)) != 0; }

  bool has(key at) noexcept;
  /// The identity() of a listed holder, or zero.
  std::uint64_t holder_of(const void* lock) noexcept;
  bool has_on_this_thread(key at) noexcept;
  bool has_holder_on_this_thread(const void* lock) noexcept { return has_on_this_thread({lock, role::holder}); }

  /// Wakes the oldest waiter, and every sharer unless a writer goes first.
  void wake_next(const void* address) noexcept;
  void wake_oldest(const void* address) noexcept;
  void wake_all(const void* address) noexcept;
  /// Every waiter, at whatever address.
  void wake_everyone() noexcept;

 private:
  struct key_of_entry {
    using type = key;
    key operator()(const entry& one) const noexcept { return {one.key_.first, one.listed_as_}; }
  };
  using tree = boost::intrusive::multiset<entry, boost::intrusive::key_of_value<key_of_entry>>;

  static std::uint64_t weight_of(role kind) noexcept { return kind == role::holder ? 1ULL << 32 : 1; }

  // These need the lock.
  tree& entries() noexcept { return entries_ ? *entries_ : entries_.emplace(); }
  entry* first(key at) noexcept;
  void wake_oldest(const void* address, wakeups& woken) noexcept;
  void insert(entry& one, bool goes_first) noexcept;
  void erase(entry& one) noexcept;
  void wake(entry& one, wakeups& woken) noexcept;

  atomic<std::uint64_t> counts_{0};  // holders in the high half, and the others in the low half
  spin_lock lock_;
  std::uint32_t tickets_ = 0;    // it wraps round
  std::optional<tree> entries_;  // made on first use, because hooks are called before any constructor
};

}  // namespace weft::detail
