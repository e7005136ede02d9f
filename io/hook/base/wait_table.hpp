#pragma once

#include <array>
#include <cstdint>

#include "io/hook/base/wait_bucket.hpp"
#include "runtime/src/base/everlasting.hpp"

namespace weft::detail {

struct wait_table {
  static constexpr unsigned bits = 8;

  static std::size_t index_of(const void* address) noexcept {
    return static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(address)) * 0x9E37'79B1U >> (32 - bits);
  }
  wait_bucket& operator[](const void* address) noexcept { return buckets[index_of(address)]; }

  std::array<wait_bucket, 1 << bits> buckets;
};

// There are two, so that many fibers which wait for conditions don't take every mutex off its fast path.
struct [[gnu::visibility("hidden")]] lock_table : wait_table {};
/// For condition variables, semaphores, futures, and calls on other threads.
struct [[gnu::visibility("hidden")]] condition_table : wait_table {};

inline wait_table& table_of_locks() noexcept { return everlasting<lock_table>(); }
inline wait_table& table_of_conditions() noexcept { return everlasting<condition_table>(); }
inline wait_bucket& bucket_of_lock(const void* lock) noexcept { return table_of_locks()[lock]; }

}  // namespace weft::detail
