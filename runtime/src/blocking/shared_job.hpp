#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <weft/blocking.hpp>

namespace weft::detail {

/// A call that all who ask the same question at once wait for together. It owns all that it uses, because an interrupt
/// lets each of them leave.
class shared_job : public blocking_job {
 public:
  explicit shared_job(std::string question) noexcept : question_(std::move(question)) { is_shared_ = true; }

 private:
  friend class blocking_pool;

  const std::string question_;
  std::size_t waiters_ = 0;
  result<void> start_;  // a failure if no thread could be had
};

}  // namespace weft::detail
