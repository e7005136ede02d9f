#include "io/hook/base/held_locks.hpp"

#include <pthread.h>

#include <algorithm>
#include <memory>
#include <span>
#include <weft/detail/misuse.hpp>

#include "io/hook/base/wait_table.hpp"
#include "runtime/src/api/hook_support.hpp"

namespace weft::detail {

WEFT_DEFINE_PER_THREAD(lock_addresses, std::array<const void*, most_held_locks>);
WEFT_DEFINE_PER_THREAD(locks_without_record, std::uint32_t);

namespace {

// A callback of glibc's may wait in weft's own calls, as it asks for that by name.
void sleep_with_locks_listed(fiber& self, void (*sleep)(void*), void* argument) noexcept {
  const bool is_checked = is_on_worker(self) && !is_unhooked(self) && is_hook_enabled(self);
  if (is_checked && held_locks::has(&held_locks::stream_lock))
    misuse("a wait under flockfile, whose lock the next fiber of this thread would walk straight into");
  if (is_checked && thread_locks_of(self) > held_locks::most) misuse("a wait under more than 64 thread locks");
  held_locks::list_during(sleep, argument);
}

// A child has none of the fibers and threads that were listed.
void empty_wait_tables() noexcept {
  for (wait_table* table : {&table_of_locks(), &table_of_conditions()})
    for (wait_bucket& each : table->buckets) std::construct_at(&each);
}

[[gnu::constructor(101)]] void start_listing_locks() noexcept {
  set_lock_lister(sleep_with_locks_listed);
  pthread_atfork(nullptr, nullptr, empty_wait_tables);
}

}  // namespace

bool held_locks::has(const void* lock) noexcept {
  return std::ranges::count(std::span(lock_addresses()).first(std::min(count(), most)), lock) != 0;
}

bool held_locks::can_all_be_listed() noexcept {
  return count() <= most && std::ranges::none_of(std::span(lock_addresses()).first(count()), is_marker);
}

bool held_locks::remove_any(const void* lock) noexcept {
  std::uint32_t& held = count();
  const auto known = std::span(lock_addresses()).first(std::min(held, most));
  auto found = std::ranges::find(known, lock);
  if (found == known.end() && held <= most) found = std::ranges::find(known, &unknown_lock);
  if (found == known.end() && held <= most) return false;
  if (found != known.end()) *std::shift_left(found, known.end(), 1) = &unknown_lock;
  --held;
  return true;
}

// Each level has an entry on its frame, and puts its address back, since other fibers have used the array meanwhile.
void held_locks::list_during(void (*wait)(void*), void* argument, std::uint32_t first) {
  if (first == std::min(count(), most)) return wait(argument);
  const void* const lock = lock_addresses()[first];
  const wait_bucket::entry listed(bucket_of_lock(lock), {lock, role::holder});
  list_during(wait, argument, first + 1);
  lock_addresses()[first] = lock;
}

}  // namespace weft::detail
