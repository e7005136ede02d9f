#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "runtime/src/fiber/fiber.hpp"
#include "runtime/src/stacks/saved_stacks.hpp"

namespace weft::detail {

class shared_state;
class scheduler;

/// A copy of what a dump says of one fiber, or of a plain thread in a weft wait.
struct fiber_snapshot {
  enum class condition : std::uint8_t { running, runnable, parked };

  /// `fiber 7 "name"`, or `thread 1234`.
  std::string label() const;

  std::uint64_t identity = 0;
  pid_t thread = 0;      // zero for a fiber
  pid_t own_thread = 0;  // of a fiber that has one
  condition state = condition::parked;
  std::size_t worker = 0;         // that it is running on
  const fiber* record = nullptr;  // while it is running; only to compare
  std::uint64_t turn = 0;         // of that worker's
  std::string name;
  const void* origin = nullptr;
  const void* parent = nullptr;
  wait_reason reason{nullptr};
  wait_subject subject;
  const backtrace* frames = nullptr;  // null if they could not be read
  std::string_view system_call;       // as in a thread_sample
};

/// Dormant jobs that were spawned at one place.
struct dormant_snapshot {
  struct example {
    std::string name;
    int descriptor;  // or -1
  };

  std::size_t count = 0;
  std::vector<example> first_few;
};

/// A runtime's fibers at one moment. Making it pauses the workers, so it does only what needs that.
class snapshot {
 public:
  /// For a plain thread.
  explicit snapshot(scheduler& runtime);

  std::deque<fiber_snapshot> fibers;
  std::deque<fiber_snapshot> threads;
  std::uint64_t unstarted = 0;                      // the dormant ones too
  std::map<const void*, dormant_snapshot> dormant;  // by origin

 private:
  void copy_fibers(shared_state& workers, bool all_are_held);
  void copy_threads();
  void copy_dormant(const shared_state& workers);
  void sample_running(const shared_state& workers);
  void sample_own_threads(shared_state& workers);

  saved_stacks stacks_;
  std::deque<backtrace> samples_;
};

/// The parts that may be read while it runs. The caller keeps the record alive.
fiber_snapshot outline_of(const fiber& record);

}  // namespace weft::detail
