#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/src/stacks/backtrace.hpp"

namespace weft::detail {

/// Turns addresses into functions, files and lines. Where debug information says that a frame is weft's own, or only
/// passes a call on, it is left out. Use it on a plain thread.
class symbols {
 public:
  /// A line for the system call, if there is one, and for each frame. Each starts with a newline.
  std::string lines_of(const backtrace& frames, std::string_view system_call);
  /// The place that a call with this return address was made from.
  std::string caller_at(const void* return_address);

  /// "poll, called by libfoo.so.1", for the call of libc that `frames` begin in. Empty if there is none.
  std::string libc_call_in(const backtrace& frames);
  /// The same for a call that is known. A `caller` of zero is left out.
  static std::string call_from(const std::string& name, std::uintptr_t caller);

 private:
  struct frame {
    std::string text;
    bool is_plumbing;
  };

  /// Several where calls were inlined, innermost first.
  const std::vector<frame>& frames_at(std::uintptr_t address);

  std::map<std::uintptr_t, std::vector<frame>> known_;
};

}  // namespace weft::detail
