// An atomic that tells the program of each operation. The stress test dawdles there, so the source needs no marks.
#pragma once

#include <atomic>

/// The program defines it.
void after_atomic_operation() noexcept;

namespace weft::detail {

template <class T>
class atomic {
 public:
  constexpr atomic(T initial = T{}) noexcept : value_(initial) {}

  T load(std::memory_order order) const noexcept { return told(value_.load(order)); }
  void store(T value, std::memory_order order) noexcept {
    value_.store(value, order);
    after_atomic_operation();
  }
  T exchange(T value, std::memory_order order) noexcept { return told(value_.exchange(value, order)); }
  T fetch_add(T amount, std::memory_order order) noexcept { return told(value_.fetch_add(amount, order)); }
  T fetch_sub(T amount, std::memory_order order) noexcept { return told(value_.fetch_sub(amount, order)); }
  T fetch_or(T bits, std::memory_order order) noexcept { return told(value_.fetch_or(bits, order)); }
  T fetch_and(T bits, std::memory_order order) noexcept { return told(value_.fetch_and(bits, order)); }
  bool compare_exchange_weak(T& expected, T value, auto... orders) noexcept {
    return told(value_.compare_exchange_weak(expected, value, orders...));
  }
  bool compare_exchange_strong(T& expected, T value, auto... orders) noexcept {
    return told(value_.compare_exchange_strong(expected, value, orders...));
  }

 private:
  auto told(auto outcome) const noexcept {
    after_atomic_operation();
    return outcome;
  }

  std::atomic<T> value_;
};

}  // namespace weft::detail
