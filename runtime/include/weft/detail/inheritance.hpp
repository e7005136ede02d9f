#pragma once

#include <cstddef>
#include <utility>
#include <weft/detail/atomic.hpp>

namespace weft::detail {

class inheritance;

/// What each `inherited` is set to, for the fibers that point here. It never changes.
struct inherited_table {
  inherited_table() = default;
  inherited_table(const inherited_table&) = delete;
  inherited_table& operator=(const inherited_table&) = delete;
  virtual ~inherited_table() = default;

  mutable atomic<std::size_t> owners{1};
  mutable inheritance* after_scope = nullptr;  // what the scope that made it will put back, for as long as that lives
};

/// One share of such a table, or of none.
class inheritance {
 public:
  inheritance() noexcept = default;
  /// Takes over a share that has been counted.
  explicit inheritance(const inherited_table* table) noexcept : table_(table) {}
  inheritance(inheritance&& other) noexcept : table_(other.give_up()) {}
  inheritance& operator=(inheritance&& other) noexcept {
    const inheritance replaced(std::exchange(table_, other.give_up()));
    return *this;
  }
  ~inheritance() {
    // Release and acquire: every use of the values comes before their destruction.
    if (table_ && table_->owners.fetch_sub(1, acq_rel) == 1) delete table_;
  }

  static inheritance share(const inherited_table* table) noexcept {
    if (table) table->owners.fetch_add(1, relaxed);
    return inheritance(table);
  }
  static inheritance of_caller() noexcept;

  const inherited_table* get() const noexcept { return table_; }
  const inherited_table* give_up() noexcept { return std::exchange(table_, nullptr); }

 private:
  const inherited_table* table_ = nullptr;
};

}  // namespace weft::detail
