#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <span>

#include "runtime/src/base/cpu.hpp"

namespace weft::detail {

/// How many stripes suit the caller's runtime. Zero on a plain thread, and where there are too few workers to gain.
std::size_t stripes_wanted() noexcept;
/// Zero on a plain thread.
std::size_t index_of_this_worker() noexcept;

/// An object that every request of a server touches, such as its group or its stop event, would have one lock for all
/// cores. So once it has shown itself to be busy, it gets a `Stripe` for each worker, on a cache line of its own.
template <class Stripe>
class stripes {
 public:
  /// So many uses show that.
  static constexpr unsigned uses_before_striping = 64;

  /// It is empty if none is wanted, or there is no memory.
  stripes() noexcept {
    const std::size_t wanted = stripes_wanted();
    if (wanted != 0) all_.reset(new (std::nothrow) padded[wanted]);
    if (all_) size_ = wanted;
  }

  bool empty() const noexcept { return size_ == 0; }
  std::size_t index_of_caller() const noexcept { return index_of_this_worker() % size_; }
  Stripe& operator[](std::size_t index) const noexcept { return all_[index]; }
  Stripe& of_caller() const noexcept { return all_[index_of_caller()]; }
  auto all() const noexcept { return std::span(all_.get(), size_); }

 private:
  struct alignas(cache_line) padded : Stripe {};

  std::unique_ptr<padded[]> all_;
  std::size_t size_ = 0;
};

}  // namespace weft::detail
