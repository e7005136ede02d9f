#pragma once

#include <cstddef>
#include <span>

#include "runtime/src/poll/stream_call.hpp"

struct io_uring;

namespace weft::detail {

/// An io_uring that is used only to make many calls in one system call. None of them waits, so nothing is ever in
/// flight. Only the thread that opened it may use it or close it.
///
/// It keeps no descriptor and isn't mapped in a forked child, so neither a child nor a closefrom can reach it.
class call_ring {
 public:
  static constexpr std::size_t capacity = 64;

  struct request {
    const stream_call* call;
    descriptor_key key;
    long* outcome;
  };

  /// Returns zero or minus the error, which is ENOPKG if weft was built without liburing.
  long open() noexcept;
  void close() noexcept;
  bool is_open() const noexcept { return ring_ != nullptr; }

  /// Makes the calls in order, and returns how many. If that isn't all, the kernel has refused, and the ring is closed.
  std::size_t make(std::span<const request> requests) noexcept;

 private:
  io_uring* ring_ = nullptr;
};

}  // namespace weft::detail
