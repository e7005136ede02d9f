// A value that follows a request through the fibers and pool calls that work on it.
//
//   weft::inherited<std::string> trace_id;
//   const auto scope = trace_id.set("4711");
//   weft::spawn([] { log(*trace_id.get()); }).get();
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <weft/detail/atomic.hpp>
#include <weft/detail/inheritance.hpp>

namespace weft {
namespace detail {

/// Tells one `inherited` from every other, also from one that had its address. It gets its number on first use.
class inherited_key {
 public:
  constexpr inherited_key() noexcept = default;

  /// The caller's value, or null.
  const void* find() const noexcept;
  /// The caller's table, with `value` for this key.
  inheritance with(std::shared_ptr<const void> value) const;

 private:
  mutable atomic<std::uint64_t> number_{0};
};

/// Gives the caller a table for as long as it lives.
class inherited_scope {
 public:
  explicit inherited_scope(inheritance inner) noexcept;
  inherited_scope(const inherited_scope&) = delete;
  inherited_scope& operator=(const inherited_scope&) = delete;
  ~inherited_scope();

 private:
  const inherited_table* inner_;
  inheritance outer_;
};

}  // namespace detail

/// `spawn`, `task_group`, `error_group`, `parallel_for`, `blocking` and `offload` see the value that their caller has
/// at the call. `go`, `wait_group::go` and a pool's `make` see none. A value is shared and never copied, and lives
/// until its scope and all who inherited it have ended.
template <class T>
class inherited {
 public:
  /// Scopes end in the opposite order of their making, on the fiber that made them.
  using scope = detail::inherited_scope;

  constexpr inherited() noexcept = default;
  inherited(const inherited&) = delete;
  inherited& operator=(const inherited&) = delete;

  /// Sets the caller's value until the scope is destroyed. Then the one from before is back.
  [[nodiscard]] scope set(T value) const { return scope(key_.with(std::make_shared<const T>(std::move(value)))); }
  /// Null if it isn't set. The pointer is valid until the scope ends or, if the value was inherited, the caller does.
  const T* get() const noexcept { return static_cast<const T*>(key_.find()); }

 private:
  detail::inherited_key key_;
};

}  // namespace weft
