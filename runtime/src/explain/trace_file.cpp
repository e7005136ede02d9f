#include "runtime/src/explain/trace_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>

namespace weft::detail {
namespace {

using nlohmann::json;

/// Writes one event at a time, so that the JSON of a long trace is never all in memory.
class event_writer {
 public:
  event_writer(std::ostream& out, clock::time_point start) : out_(out), start_(start) {}

  void name_track(std::size_t track, const std::string& name) {
    write(track, start_, {{"ph", "M"}, {"name", "thread_name"}, {"args", {{"name", name}}}});
  }

  void slice(std::size_t track, const trace::turn& one) {
    json details = json::object();
    if (one.fiber_id != 0) details["fiber"] = one.fiber_id;
    if (one.waited_for) details["waited for"] = one.waited_for;
    const std::string unnamed = one.fiber_id != 0 ? "fiber " + std::to_string(one.fiber_id) : "a new fiber";
    write(track, one.begin,
          {{"ph", "X"},
           {"name", one.name.empty() ? unnamed : one.name},
           {"dur", microseconds(one.end - one.begin)},
           {"args", std::move(details)}});
  }

  // An arrow has to start in a slice, so a waker that is no fiber gets a tiny one.
  void arrow(const wake_note& from, const char* other_waker, std::size_t track, clock::time_point when) {
    if (!from.by_fiber) write(from.track, from.when, {{"ph", "X"}, {"name", other_waker}, {"dur", 0.001}});
    write(from.track, from.when, {{"ph", "s"}, {"name", "wake"}, {"cat", "wake"}, {"id", ++arrows_}});
    write(track, when, {{"ph", "f"}, {"name", "wake"}, {"cat", "wake"}, {"id", arrows_}, {"bp", "e"}});
  }

 private:
  static double microseconds(std::chrono::duration<double, std::micro> span) { return span.count(); }

  void write(std::size_t track, clock::time_point when, json event) {
    event["pid"] = process_;
    event["tid"] = track + 1;
    event["ts"] = microseconds(when - start_);
    out_ << std::exchange(separator_, ",\n") << event.dump(-1, ' ', false, json::error_handler_t::replace);
  }

  std::ostream& out_;
  clock::time_point start_;
  pid_t process_ = getpid();
  const char* separator_ = "\n";
  std::uint64_t arrows_ = 0;
};

}  // namespace

void write_trace_file(const std::filesystem::path& path, clock::time_point start,
                      std::span<const std::vector<trace::turn>> turns) {
  using turn = trace::turn;
  const std::size_t workers = turns.size();
  auto starts_in_a_slice = [&](const wake_note& from) {
    if (!from.by_fiber) return from.when != never;
    const std::vector<turn>& kept = turns[from.track];
    return !kept.empty() && kept.front().begin <= from.when && from.when <= kept.back().end;
  };

  std::ofstream file(path);
  file << R"({"displayTimeUnit":"ns","traceEvents":[)";
  event_writer out(file, start);
  out.name_track(workers, "other threads");
  for (std::size_t worker = 0; worker < workers; ++worker) {
    out.name_track(worker, "worker " + std::to_string(worker));
    for (const turn& each : turns[worker]) {
      out.slice(worker, each);
      const char* other_waker = each.woken.track == workers ? "wake-up" : "timer or descriptor";
      if (starts_in_a_slice(each.woken)) out.arrow(each.woken, other_waker, worker, each.begin);
    }
  }
  file << "\n]}\n";
  file.close();
  if (!file)
    throw std::system_error(errno, std::generic_category(), std::string((message() << quoted{path.native()}).text()));
}

}  // namespace weft::detail
