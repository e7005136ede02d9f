// For waits that only the kernel or another process can end, and that give no descriptor to poll. libc's call is made
// on another thread, while the fiber parks. That is no thread of the blocking pool, which such waits could fill for
// ever.
#pragma once

#include <weft/blocking.hpp>

#include "io/hook/base/parking.hpp"
#include "io/hook/base/wait_table.hpp"

namespace weft::detail {

class call_on_other_thread {
 public:
  /// Starts `work`.
  explicit call_on_other_thread(blocking_job& work) noexcept;

  /// False if no thread could be had.
  bool has_started() const noexcept { return has_started_; }
  void await(call_site site) noexcept;

 private:
  bool has_started_ = false;
  atomic<bool> has_ended_{false};
};

/// Gives what `call()` returns, with its `errno`.
template <class Call>
auto wait_on_other_thread(call_site site, Call call) {
  if (!is_hooked() || !is_on_worker(current_fiber()) || !may_park(site)) return block_thread(site, call);
  blocking_call<Call&> work(call);
  call_on_other_thread other(work);
  if (!other.has_started()) return block_thread(site, call);
  other.await(site);
  return work.take();
}

}  // namespace weft::detail
