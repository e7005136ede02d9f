#include "runtime/src/explain/culprit.hpp"

#include "runtime/src/dispatch/dispatcher.hpp"
#include "runtime/src/explain/snapshot.hpp"
#include "runtime/src/explain/symbols.hpp"
#include "runtime/src/explain/thread_sample.hpp"

namespace weft::detail {

std::optional<culprit> find_culprit(const dispatcher& held) {
  const std::uint64_t turn = held.turns();
  std::unique_lock alive = held.crew().fibers().hold();
  const fiber* running = held.running();
  const fiber_snapshot outline = running ? outline_of(*running) : fiber_snapshot();
  alive.unlock();
  if (outline.identity == 0 || held.turns() != turn) return std::nullopt;

  const backtrace sample = sample_thread(held.thread_id());
  const bool is_same_turn = held.is_still_in(running, turn);
  symbols names;
  return culprit{outline.label(),
                 (is_same_turn ? names.lines_of(sample) : "") + "\n    spawned by " + names.caller_at(outline.origin)};
}

}  // namespace weft::detail
