#include "runtime/src/explain/trace.hpp"

#include <fcntl.h>

#include <map>
#include <stdexcept>
#include <utility>

#include "runtime/src/base/process_state.hpp"
#include "runtime/src/base/system_call.hpp"
#include "runtime/src/explain/trace_file.hpp"
#include "runtime/src/fiber/thread_registry.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

void insert_before_extension(fs::path& path, const std::string& part) {
  path.replace_extension(part + path.extension().string());
}

// Every runtime reads the same variable, and none should overwrite another's file. The second gets "trace.2.json", and
// one in a forked child "trace.pid1234.json".
fs::path claim_file(const std::string& given) {
  static constinit std::map<fs::path, std::size_t>* uses = nullptr;
  fs::path path = fs::absolute(given);
  if (fork_count() != 0) insert_before_extension(path, "pid" + std::to_string(getpid()));
  const std::lock_guard guard(known_threads.lock);
  if (!uses) uses = new std::map<fs::path, std::size_t>;
  std::size_t& earlier = (*uses)[path];
  if (earlier > 0) insert_before_extension(path, std::to_string(earlier + 1));

  const scoped_fd file(
      system_call(SYS_openat, AT_FDCWD, path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK, 0666));
  if (file.get() < 0) {
    message refusal;
    refusal << "weft: WEFT_TRACE=" << quoted{given} << ": expected a file that can be written ("
            << error_of(file.get()).message() << ")";
    throw std::invalid_argument(std::string(refusal.text()));
  }
  ++earlier;
  return path;
}

void copy_name(const fiber& named, std::string& into) noexcept try {
  into.assign(named.extras ? std::string_view(named.extras->name).substr(0, quoted::longest) : "");
} catch (const std::bad_alloc&) {
  into.clear();
}

}  // namespace

trace::trace(const resolved_settings& settings)
    : path_(claim_file(settings.trace_file)),
      workers_(settings.workers),
      kept_per_track_((settings.trace_turns - 1) / settings.workers + 1),
      tracks_(settings.workers + settings.spare_workers) {}

void trace::begin_turn(std::size_t worker, fiber& next) noexcept {
  const std::lock_guard guard(tracks_[worker].lock);
  turn& current = tracks_[worker].current;
  current.fiber_id = next.id();
  current.waited_for = next.waiting_for.load(relaxed);
  current.woken = std::exchange(next.last_wake, {});
  copy_name(next, current.name);
  current.begin = clock::now();
}

void trace::name_turn(std::size_t worker, const fiber& self) noexcept {
  const std::lock_guard guard(tracks_[worker].lock);
  copy_name(self, tracks_[worker].current.name);
}

void trace::end_turn(std::size_t worker, std::uint64_t new_id) noexcept {
  track& own = tracks_[worker];
  const std::lock_guard guard(own.lock);
  turn ended = std::exchange(own.current, {});
  ended.end = clock::now();
  if (new_id != 0) ended.fiber_id = new_id;
  if (ended.fiber_id == 0) return;  // it was handed to another worker before it started
  if (own.finished.size() == kept_per_track_) own.finished.pop_front();
  try {
    own.finished.push_back(std::move(ended));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the trace has a gap.
  }
}

std::vector<trace::turn> trace::turns_of(std::size_t worker) {
  track& wanted = tracks_[worker];
  const std::lock_guard guard(wanted.lock);
  std::vector<turn> turns(wanted.finished.begin(), wanted.finished.end());
  if (wanted.current.begin != never) turns.emplace_back(wanted.current).end = clock::now();
  return turns;
}

void trace::write() {
  const std::lock_guard guard(writing_);
  std::vector<std::vector<turn>> turns;
  while (turns.size() < tracks_.size()) turns.push_back(turns_of(turns.size()));
  write_trace_file(path_, start_, turns, workers_);
}

}  // namespace weft::detail
