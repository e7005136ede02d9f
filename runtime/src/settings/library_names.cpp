#include "runtime/src/settings/library_names.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "runtime/src/base/parse_text.hpp"

namespace weft::detail {
namespace {

bool is_letter_or_digit(char c) noexcept {
  return (ascii_lower(c) >= 'a' && ascii_lower(c) <= 'z') || (c >= '0' && c <= '9');
}

bool begins_with(std::string_view text, std::string_view start) noexcept {
  return std::ranges::equal(text.substr(0, start.size()), start, {}, ascii_lower, ascii_lower);
}

// "/usr/lib/libfoo.so.3" gives "foo".
std::string_view stem_of(std::string_view path) noexcept {
  path.remove_prefix(path.rfind('/') + 1);
  if (begins_with(path, "lib")) path.remove_prefix(3);
  std::size_t end = 0;
  while (end < path.size() && !begins_with(path.substr(end), ".so")) ++end;
  return path.substr(0, end);
}

bool any_stem_of(std::string_view list, auto test) noexcept {
  while (!list.empty()) {
    const std::string_view name = list.substr(0, list.find_first_of(",:; \t\r\n"));
    if (!name.empty() && test(stem_of(name))) return true;
    list.remove_prefix(std::min(name.size() + 1, list.size()));
  }
  return false;
}

// Not inlined, so that only a library of the right name costs the stack a path.
[[gnu::noinline]] bool lies_beside(std::string_view path, std::string_view neighbour) noexcept {
  const std::string_view folder = path.substr(0, path.rfind('/') + 1), suffix = ".so";
  std::array<char, PATH_MAX> file{};
  if (folder.size() + neighbour.size() + suffix.size() >= file.size()) return false;
  char* end = file.data();
  for (const std::string_view part : {folder, neighbour, suffix}) end += part.copy(end, part.size());
  const int before = errno;
  const bool exists = ::access(file.data(), F_OK) == 0;
  errno = before;
  return exists;
}

}  // namespace

bool is_list_of_libraries(std::string_view list) noexcept {
  auto fits_a_name = [](char c) { return is_letter_or_digit(c) || std::string_view("_-+.").find(c) != SIZE_MAX; };
  return !any_stem_of(list, [&](std::string_view stem) {
    return stem.empty() || stem[0] == '-' || !std::ranges::all_of(stem, fits_a_name);
  });
}

bool names_library(std::string_view list, std::string_view path) noexcept {
  const std::string_view loaded = stem_of(path);
  return any_stem_of(list, [&](std::string_view stem) {
    if (const std::size_t at = stem.find('@'); at != std::string_view::npos)
      return loaded == stem.substr(0, at) && lies_beside(path, stem.substr(at + 1));
    return begins_with(loaded, stem) && (loaded.size() == stem.size() || !is_letter_or_digit(loaded[stem.size()]));
  });
}

}  // namespace weft::detail
