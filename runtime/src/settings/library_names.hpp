// Lists of shared libraries as people write them: "libfoo,libbar", "foo bar", "/usr/lib/libFoo.so.3".
#pragma once

#include <string_view>

namespace weft::detail {

bool is_list_of_libraries(std::string_view list) noexcept;

/// A name stands for its whole family: "libgrpc" matches libgrpc++.so.1 and libgrpc_unsecure.so, but "libpq" doesn't
/// match libpqxx.so.
/// weft's own lists may also have "libnet@libjava", for a name that unrelated libraries use too. That is only libnet
/// itself, and only in a folder that has libjava.so.
bool names_library(std::string_view list, std::string_view path) noexcept;

}  // namespace weft::detail
