#include "runtime/src/explain/symbols.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <cerrno>
#include <string_view>

#include "runtime/src/base/loaded_libraries.hpp"
#include "runtime/src/explain/debug_info.hpp"
#include "runtime/src/fiber/wait_reason.hpp"

namespace weft::detail {
namespace {

bool is_plumbing(std::string_view file) {
  constexpr std::string_view own = __FILE__, root = own.substr(0, own.rfind("runtime/src/"));
  constexpr std::string_view layers[] = {"runtime/src/", "sync/src/", "io/src/", "io/hook/", "compat/src/"};
  constexpr std::string_view forwarders[] = {"/bits/invoke.h",     "/functional",         "/bits/std_function.h",
                                             "/bits/std_mutex.h",  "/bits/unique_lock.h", "/syscall_cancel.S",
                                             "nptl/cancellation.c"};
  return file.find("include/weft/") != file.npos ||
         std::ranges::any_of(forwarders, [&](std::string_view name) { return file.ends_with(name); }) ||
         (file.starts_with(root) && std::ranges::any_of(layers, [&](std::string_view name) {
            return file.substr(root.size()).starts_with(name);
          }));
}

// A template's arguments can fill a screen.
std::string readable(const char* symbol) {
  constexpr std::size_t longest_kept_whole = 120;
  std::string whole = std::string_view(symbol).starts_with("_Z") ? boost::core::demangle(symbol) : symbol;
  if (whole.size() <= longest_kept_whole) return whole;
  std::string brief;
  int depth = 0;
  for (const char c : whole) {
    if (c == '>' && depth > 0) --depth;
    if (depth == 0) brief += c;
    if (c == '<' && depth++ == 0) brief += "...";
  }
  return depth == 0 ? brief : whole;
}

// NOLINTBEGIN(performance-no-int-to-ptr)

std::string function_by_symbol(std::uintptr_t address) {
  const char* symbol = symbol_at(address);
  // libbacktrace doesn't know a library that was loaded after it first looked.
  if (Dl_info loaded{}; !symbol && dladdr(reinterpret_cast<void*>(address), &loaded)) symbol = loaded.dli_sname;
  return symbol ? readable(symbol) : "??";
}

// What addr2line needs.
std::string place_in_file(std::uintptr_t address) {
  const std::optional<loaded_library> file = library_at(address);
  if (!file) return address_text(reinterpret_cast<void*>(address));
  return (*file->path ? file->path : program_invocation_name) +
         ("+" + address_text(reinterpret_cast<void*>(address - file->base)));
}

// NOLINTEND(performance-no-int-to-ptr)

// Empty for the program itself.
std::string_view file_name_at(std::uintptr_t address) {
  const std::string_view path = path_of_library_at(address);
  return path.substr(path.rfind('/') + 1);
}

bool is_in_system(std::uintptr_t address) {
  constexpr std::string_view libraries[] = {"libc.so", "libpthread.so", "libstdc++.so", "libasan.so", "libtsan.so"};
  return std::ranges::any_of(libraries, [file = file_name_at(address)](auto name) { return file.starts_with(name); });
}

}  // namespace

const std::vector<symbols::frame>& symbols::frames_at(std::uintptr_t address) {
  std::vector<frame>& found = known_[address];
  if (!found.empty()) return found;
  for (const auto& [file, line, function] : source_places_at(address))
    found.push_back(
        {(function ? readable(function) : function_by_symbol(address)) + " at " + file + ":" + std::to_string(line),
         is_plumbing(file)});
  if (found.empty()) found.push_back({function_by_symbol(address) + " at " + place_in_file(address), false});
  return found;
}

std::string symbols::lines_of(const backtrace& frames, std::string_view system_call) {
  std::string users = system_call.empty() ? "" : "\n    the system call " + std::string(system_call), all;
  for (const std::uintptr_t address : frames) {
    if (address == 0) return users + "\n    and more frames";
    for (const frame& each : frames_at(address)) (each.is_plumbing ? all : users) += "\n    " + each.text;
  }
  return users.empty() ? all : users;
}

std::string symbols::libc_call_in(const backtrace& frames) {
  const auto outside = std::ranges::find_if_not(frames, is_in_system);
  if (outside == frames.begin()) return "";
  const auto caller = std::find_if(outside, frames.end(), [this](std::uintptr_t address) {
    return address == 0 || !frames_at(address).back().is_plumbing;
  });
  return call_from(function_by_symbol(outside[-1]), caller == frames.end() ? 0 : *caller);
}

std::string symbols::call_from(const std::string& name, std::uintptr_t caller) {
  if (caller == 0) return name;
  const std::string_view library = file_name_at(caller);
  return name + ", called by " + std::string(library.empty() ? "the program" : library);
}

std::string symbols::caller_at(const void* return_address) {
  const std::vector<frame>& inlined = frames_at(reinterpret_cast<std::uintptr_t>(return_address) - 1);
  const auto users = std::ranges::find(inlined, false, &frame::is_plumbing);
  return (users == inlined.end() ? inlined.back() : *users).text;
}

}  // namespace weft::detail
