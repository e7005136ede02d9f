#include "runtime/src/fiber/local_values.hpp"

#include <mutex>
#include <weft/detail/misuse.hpp>

#include "runtime/src/base/everlasting.hpp"
#include "runtime/src/base/fork_lock.hpp"
#include "runtime/src/fiber/fiber.hpp"

namespace weft::detail {
namespace {

constinit spin_lock keys_lock;

[[gnu::constructor]] void protect_keys_from_forks() noexcept { hold_across_forks<keys_lock>(); }

/// Slots are reused, so that a fiber's table is no longer than the most fiber_locals that were ever alive at once.
class key_allocator {
 public:
  /// Never destroyed, because static fiber_locals give their keys back at exit.
  static key_allocator& instance() noexcept { return everlasting<key_allocator>(); }

  std::uint64_t assign(atomic<std::uint64_t>& key) {
    const std::lock_guard guard(keys_lock);
    if (key.load(relaxed) != 0) return key.load(relaxed);
    if (free_.empty()) {
      // Room for every key, so that give_back() can't fail.
      if (free_.capacity() <= slots_) free_.reserve(2 * slots_ + 1);
      free_.push_back(slots_++);
    }
    key.store(free_.back() + (1ULL << 32), relaxed);
    free_.pop_back();
    return key.load(relaxed);
  }

  void give_back(std::uint64_t key) noexcept {
    const std::lock_guard guard(keys_lock);
    // A slot whose count of lives is used up stays empty for good.
    if (key >> 32 != UINT32_MAX) free_.push_back(key);
  }

 private:
  std::uint64_t slots_ = 0;
  std::vector<std::uint64_t> free_;
};

}  // namespace

local_key::~local_key() {
  if (const std::uint64_t key = key_.load(relaxed)) key_allocator::instance().give_back(key);
}

local_value* local_key::find() const noexcept {
  const fiber_extras* extras = current_fiber().extras;
  return extras ? extras->locals.find(key_.load(relaxed)) : nullptr;
}

local_value& local_key::insert(std::unique_ptr<local_value> made) {
  const std::uint64_t key = key_.load(relaxed);
  return current_fiber().need_extras().locals.insert(key ? key : key_allocator::instance().assign(key_),
                                                     std::move(made));
}

local_value& local_values::insert(std::uint64_t key, std::unique_ptr<local_value> made) {
  if (slot_of(key) >= slots_.size()) slots_.resize(slot_of(key) + 1);
  local_value& added = *made.release();
  added.key = key;
  latest_first_.push_front(added);
  ++made_;
  if (local_value* stale = std::exchange(slots_[slot_of(key)], &added); stale && stale != dying_) {
    latest_first_.erase(*stale);
    delete stale;
  }
  return added;
}

void local_values::clear() noexcept {
  constexpr std::size_t most_made_by_destructors = 10'000;
  made_ = 0;
  while (local_value* last = latest_first_.pop_front()) {
    if (made_ > most_made_by_destructors)
      misuse("the destructors of fiber_locals keep making each other's values anew");
    // It stays in its slot, so that its own destructor can still reach it, as with a thread_local.
    const std::uint64_t key = last->key;
    dying_ = last;
    delete last;
    if (slots_[slot_of(key)] == std::exchange(dying_, nullptr)) slots_[slot_of(key)] = nullptr;
  }
}

}  // namespace weft::detail
