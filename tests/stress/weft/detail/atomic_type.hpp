// Every race in weft is between two atomic operations, or one and a system call. So dawdling after each of those
// widens every window, and the source needs no marks.
#pragma once

#include <atomic>

/// Mostly returns at once. Now and then it spins, gives up the CPU, or sleeps.
void dawdle() noexcept;

namespace weft::detail {

template <class T>
class atomic {
 public:
  constexpr atomic(T initial = T{}) noexcept : value_(initial) {}

  T load(std::memory_order order) const noexcept { return later(value_.load(order)); }
  void store(T value, std::memory_order order) noexcept { value_.store(value, order), dawdle(); }
  T exchange(T value, std::memory_order order) noexcept { return later(value_.exchange(value, order)); }
  T fetch_add(T amount, std::memory_order order) noexcept { return later(value_.fetch_add(amount, order)); }
  T fetch_sub(T amount, std::memory_order order) noexcept { return later(value_.fetch_sub(amount, order)); }
  T fetch_or(T bits, std::memory_order order) noexcept { return later(value_.fetch_or(bits, order)); }
  T fetch_and(T bits, std::memory_order order) noexcept { return later(value_.fetch_and(bits, order)); }
  bool compare_exchange_weak(T& expected, T value, auto... orders) noexcept {
    return later(value_.compare_exchange_weak(expected, value, orders...));
  }
  bool compare_exchange_strong(T& expected, T value, auto... orders) noexcept {
    return later(value_.compare_exchange_strong(expected, value, orders...));
  }

 private:
  static auto later(auto outcome) noexcept { return dawdle(), outcome; }

  std::atomic<T> value_;
};

}  // namespace weft::detail
