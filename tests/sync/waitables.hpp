// Every way to wait behind one interface, so that each hazard is tested on all of them.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>
#include <weft/runtime.hpp>

/// Starts out closed. One fiber or thread waits on it, and another releases it, once.
class waitable {
 public:
  waitable() = default;
  waitable(const waitable&) = delete;
  waitable& operator=(const waitable&) = delete;
  virtual ~waitable() = default;

  /// Returns false if the time ran out.
  virtual bool wait_for(std::chrono::nanoseconds limit) = 0;
  virtual void release() = 0;
};

struct waitable_kind {
  std::string name;
  std::function<std::unique_ptr<waitable>(weft::runtime&)> make;
  bool can_time_out = true;
  bool starts_helpers = false;  // fibers or processes, whose memory stays for a while
  int rounds = 400;             // also under a sanitizer, for which these are the best chance to find something
};

const std::vector<waitable_kind>& every_waitable();

struct line_kind;
/// Those that many may wait for at once. tests/hook/lines_test.cpp has the hook's.
const std::vector<line_kind>& every_line_kind();
