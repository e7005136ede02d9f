// Each set() copies the table. There are few keys, and so no chain grows with the depth of tasks or scopes.
#include <algorithm>
#include <vector>
#include <weft/detail/misuse.hpp>
#include <weft/inherited.hpp>

#include "runtime/src/fiber/fiber.hpp"

namespace weft::detail {
namespace {

struct keyed_values final : inherited_table {
  struct entry {
    std::uint64_t key;
    std::shared_ptr<const void> value;
  };

  std::vector<entry> entries;
};

const keyed_values* values_of_caller() noexcept {
  const fiber* self = current_fiber_if_any();
  return self ? static_cast<const keyed_values*>(self->inherited_values) : nullptr;
}

constinit atomic<std::uint64_t> inherited_keys_made{0};

}  // namespace

inheritance inheritance::of_caller() noexcept { return share(values_of_caller()); }

const void* inherited_key::find() const noexcept {
  const keyed_values* table = values_of_caller();
  if (!table) return nullptr;
  const auto found = std::ranges::find(table->entries, number_.load(relaxed), &keyed_values::entry::key);
  return found == table->entries.end() ? nullptr : found->value.get();
}

inheritance inherited_key::with(std::shared_ptr<const void> value) const {
  if (std::uint64_t none = 0; number_.load(relaxed) == none)
    number_.compare_exchange_strong(none, inherited_keys_made.fetch_add(1, relaxed) + 1, relaxed);
  const std::uint64_t key = number_.load(relaxed);
  auto made = std::make_unique<keyed_values>();
  const keyed_values* const outer = values_of_caller();
  made->entries.reserve(outer ? outer->entries.size() + 1 : 1);
  made->entries.push_back({key, std::move(value)});
  if (outer)
    for (const keyed_values::entry& each : outer->entries)
      if (each.key != key) made->entries.push_back(each);
  return inheritance(made.release());
}

inherited_scope::inherited_scope(inheritance inner) noexcept
    : inner_(inner.get()), outer_(current_fiber().inherit(std::move(inner))) {
  inner_->after_scope = &outer_;
}

inherited_scope::~inherited_scope() {
  fiber& self = current_fiber();
  if (self.inherited_values != inner_)
    misuse("the scope of an inherited value ended out of order, or on another fiber than the one that made it");
  self.inherit(std::move(outer_));
}

}  // namespace weft::detail
