// A variable of which each fiber has its own, as each thread has of a thread_local.
//
//   weft::fiber_local<std::string> request_id;
//   *request_id = "4711";
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <weft/detail/atomic.hpp>
#include <weft/detail/linked_list.hpp>

namespace weft {
namespace detail {

/// One fiber's value of one fiber_local.
struct local_value {
  local_value() = default;
  local_value(const local_value&) = delete;
  local_value& operator=(const local_value&) = delete;
  virtual ~local_value() = default;

  list_hook<local_value> hook;
  std::uint64_t key = 0;
};

/// Tells one fiber_local from every other. It gets its number on first use, so a static one needs no initialiser.
class local_key {
 public:
  constexpr local_key() noexcept = default;
  local_key(const local_key&) = delete;
  local_key& operator=(const local_key&) = delete;
  ~local_key();

  /// The calling fiber's value, or null.
  local_value* find() const noexcept;
  local_value& insert(std::unique_ptr<local_value> made);

 private:
  atomic<std::uint64_t> key_{0};
};

}  // namespace detail

/// A fiber's value is made when it first uses it. Its values are destroyed when it ends, latest first, after its
/// captures and before a join returns; their destructors may wait. Children inherit nothing.
template <class T>
class fiber_local {
 public:
  /// Each value starts as `T()`.
  constexpr fiber_local() noexcept : make_([](const T*) { return std::make_unique<box>(); }) {}
  /// Each value starts as a copy of `initial`.
  explicit fiber_local(T initial)
      : initial_(std::make_shared<const T>(std::move(initial))),
        make_([](const T* original) { return std::make_unique<box>(*original); }) {}

  /// The calling fiber's value.
  T& operator*() const {
    detail::local_value* found = key_.find();
    return static_cast<box&>(found ? *found : key_.insert(make_(initial_.get()))).value;
  }
  /// The same.
  T* operator->() const { return std::addressof(**this); }

 private:
  struct box final : detail::local_value {
    template <class... Original>
    explicit box(const Original&... original) : value(original...) {}
    T value;
  };

  mutable detail::local_key key_;
  std::shared_ptr<const T> initial_;
  std::unique_ptr<box> (*make_)(const T*);
};

}  // namespace weft
