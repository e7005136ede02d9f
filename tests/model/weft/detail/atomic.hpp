// The shim on Relacy, which runs a model under many schedules and with the reorderings that C++ allows.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>
#include <vector>
// Last, because of its macros.
#include <relacy/relacy.hpp>

#undef new
#undef delete
#undef errno

namespace weft::detail {

inline constexpr auto relaxed = rl::mo_relaxed;
inline constexpr auto acquire = rl::mo_acquire;
inline constexpr auto release = rl::mo_release;
inline constexpr auto acq_rel = rl::mo_acq_rel;
inline constexpr auto seq_cst = rl::mo_seq_cst;

template <class T>
class atomic {
 public:
  atomic(T initial = T{}) { value_.store(initial, relaxed, RL_INFO); }

  T load(rl::memory_order order) const { return value_.load(order, RL_INFO); }
  void store(T value, rl::memory_order order) { value_.store(value, order, RL_INFO); }
  T exchange(T value, rl::memory_order order) { return value_.exchange(value, order, RL_INFO); }
  T fetch_add(T amount, rl::memory_order order) { return value_.fetch_add(amount, order, RL_INFO); }
  T fetch_sub(T amount, rl::memory_order order) { return value_.fetch_sub(amount, order, RL_INFO); }
  bool compare_exchange_weak(T& expected, T value, rl::memory_order order) {
    return value_.compare_exchange_weak(expected, value, order, RL_INFO);
  }

 private:
  rl::atomic<T> value_;
};

inline void full_fence() { rl::atomic_thread_fence(seq_cst, RL_INFO); }

class backoff {
 public:
  explicit backoff(unsigned /*least_spins*/ = 1) {}
  void pause() { rl::yield(++rounds_, RL_INFO); }

 private:
  unsigned rounds_ = 0;
};

}  // namespace weft::detail
