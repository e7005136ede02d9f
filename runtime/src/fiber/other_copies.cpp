#include "runtime/src/fiber/other_copies.hpp"

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "runtime/src/base/loaded_libraries.hpp"
#include "runtime/src/fiber/fiber.hpp"

namespace weft::detail {

/// What one copy shows to the others. Those may be of any version, so this layout is fixed.
struct library_copy {
  atomic<const void* (*)() noexcept> caller_with_context{nullptr};  // null until the copy has been loaded whole
  atomic<bool> has_company{false};
};

extern "C" {
[[gnu::used, gnu::visibility("hidden")]] constinit library_copy weft_this_copy;
}

// A program exports no symbols, so the copies find each other by an ELF note, which holds the distance to that record.
asm(R"(
  .pushsection .note.weft, "a", %note
  .balign 4
  .long 5, 4, 1
  .asciz "weft"
  .balign 4
  .long weft_this_copy - .
  .popsection)");

namespace {

struct note_of_copy {
  ElfW(Nhdr) header { 5, 4, 1 };
  std::array<char, 8> name{"weft"};
};

void for_each_other_copy(auto visit) noexcept {
  for_each_segment([&](const dl_phdr_info& library, const ElfW(Phdr) & segment) {
    if (segment.p_type != PT_NOTE) return;
    constexpr note_of_copy wanted;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    auto* const notes = reinterpret_cast<std::byte*>(library.dlpi_addr + segment.p_vaddr);
    auto* const note = static_cast<std::byte*>(memmem(notes, segment.p_memsz, &wanted, sizeof wanted));
    if (!note) return;
    std::int32_t distance = 0;
    std::memcpy(&distance, note + sizeof wanted, sizeof distance);
    auto* const found = reinterpret_cast<library_copy*>(note + sizeof wanted + distance);
    if (found != &weft_this_copy) visit(*found, library.dlpi_name);
  });
}

const void* caller_with_context() noexcept {
  const fiber* caller = current_fiber_if_any();
  return caller && (caller->id() != 0 || caller->scope) ? caller : nullptr;
}

// Release: pairs with the acquire of a copy that calls the function.
[[gnu::constructor]] void greet_other_copies() noexcept {
  weft_this_copy.caller_with_context.store(caller_with_context, release);
  for_each_other_copy([](library_copy& other, const char* /*path*/) {
    other.has_company.store(true, relaxed);
    weft_this_copy.has_company.store(true, relaxed);
  });
}

quoted file_or_program(const char* path) noexcept { return {*path ? path : program_invocation_name}; }

}  // namespace

void stop_if_called_from_other_copy() noexcept {
  if (!weft_this_copy.has_company.load(relaxed)) [[likely]]
    return;
  const char* callers_path = nullptr;
  for_each_other_copy([&](const library_copy& other, const char* path) {
    const auto ask = other.caller_with_context.load(acquire);
    // Where the program exports its symbols, the loader has made both copies use one record.
    if (const void* caller = ask ? ask() : nullptr; caller && caller != current_fiber_if_any()) callers_path = path;
  });
  if (!callers_path) return;
  (message() << "this process has two copies of weft, and a fiber or a deadline of the one in "
             << file_or_program(callers_path) << " has reached the one in "
             << file_or_program(path_of_library_at(reinterpret_cast<std::uintptr_t>(&weft_this_copy)))
             << ", which can't see it. Build weft with -DBUILD_SHARED_LIBS=ON, and link both with that.")
      .log();
  std::abort();
}

}  // namespace weft::detail
