#pragma once

#include <cstdint>
#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// Whether a worker takes new fibers. One of the fixed pool always does. For a spare the watcher decides, and then
/// demands its attention.
///
///   on  --dismiss-->  off  --retire-->  retired
///   on  <--recall---  off
///   on  <--restart---------------------  retired, once it has left its thread
class duty {
 public:
  bool is_on() const noexcept { return stage_.load(seq_cst) == stage::on; }
  bool is_retired() const noexcept { return stage_.load(seq_cst) == stage::retired; }

  void dismiss() noexcept { stage_.exchange(stage::off, seq_cst); }
  void restart() noexcept { stage_.exchange(stage::on, seq_cst); }
  /// The watcher and the spare race with these two. Each returns whether it was first.
  bool recall() noexcept { return leave_off_for(stage::on); }
  bool retire() noexcept { return leave_off_for(stage::retired); }

 private:
  enum class stage : std::uint8_t { on, off, retired };

  bool leave_off_for(stage next) noexcept {
    stage expected = stage::off;
    return stage_.compare_exchange_strong(expected, next, seq_cst);
  }

  atomic<stage> stage_{stage::on};
};

}  // namespace weft::detail
