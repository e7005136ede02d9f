// An atomic that pays for its cache line before each operation. It is inlined so that a profile can name the caller.
#pragma once

#include <atomic>

namespace cores {

enum class access : unsigned char { load, store, locked };
void touch(const void* object, access kind) noexcept;

}  // namespace cores

namespace weft::detail {

template <class T>
class atomic {
  using order = std::memory_order;

 public:
  constexpr atomic(T initial = T{}) noexcept : value_(initial) {}

  [[gnu::always_inline]] T load(order how) const noexcept { return paid(cores::access::load).load(how); }
  [[gnu::always_inline]] void store(T value, order how) noexcept { paid(cores::access::store).store(value, how); }
  [[gnu::always_inline]] T exchange(T value, order how) noexcept { return paid().exchange(value, how); }
  [[gnu::always_inline]] T fetch_add(T amount, order how) noexcept { return paid().fetch_add(amount, how); }
  [[gnu::always_inline]] T fetch_sub(T amount, order how) noexcept { return paid().fetch_sub(amount, how); }
  [[gnu::always_inline]] T fetch_or(T bits, order how) noexcept { return paid().fetch_or(bits, how); }
  [[gnu::always_inline]] T fetch_and(T bits, order how) noexcept { return paid().fetch_and(bits, how); }
  // One that fails takes the line for writing too.
  [[gnu::always_inline]] bool compare_exchange_strong(T& expected, T value, auto... how) noexcept {
    return paid().compare_exchange_strong(expected, value, how...);
  }
  [[gnu::always_inline]] bool compare_exchange_weak(T& expected, T value, auto... how) noexcept {
    return compare_exchange_strong(expected, value, how...);
  }

 private:
  [[gnu::always_inline]] std::atomic<T>& paid(cores::access kind = cores::access::locked) const noexcept {
    cores::touch(this, kind);
    return value_;
  }

  mutable std::atomic<T> value_;
};

}  // namespace weft::detail
