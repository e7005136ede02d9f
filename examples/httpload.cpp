// A load generator with a fiber for each connection. One deadline, which the fibers inherit, ends the run.
#include <getopt.h>
#include <unistd.h>

#include <weft/asio_stream.hpp>
// After weft's header, which works round a missing include in Asio 1.74.
#include <array>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <cinttypes>
#include <cstdio>
#include <map>
#include <vector>
#include <weft/weft.hpp>

#include "support/command_line.hpp"
#include "support/descriptor_limit.hpp"
#include "support/latency_histogram.hpp"

namespace {

namespace http = boost::beast::http;
using namespace std::chrono_literals;
using seconds = std::chrono::duration<double>;

constexpr const char* usage = R"(usage: httpload [options] http://HOST[:PORT][/PATH]

  -c, --connections N  connections, each with one request at a time (default 64, at most 1000000)
  -d, --duration TIME  how long to keep it up (default 10s)
  -t, --timeout TIME   how long a connect or a reply may take before it counts as an error (default 5s)
  -h, --help

A reply's body may have 8 MiB. The exit status is 1 if there was an error or no reply.
)";

struct plan {
  weft::address server;
  http::request<http::empty_body> request{http::verb::get, "/", 11};
  std::size_t connections = 64;
  std::chrono::milliseconds duration = 10s;
  std::chrono::milliseconds timeout = 5s;
};

struct tally {
  latency_histogram latencies;
  weft::mutex lock;
  std::map<std::string, std::uint64_t> errors;

  void add_error(const std::string& what) {
    if (!weft::this_fiber::checkpoint()) return;  // the end of the run is no error
    const std::lock_guard guard(lock);
    ++errors[what];
  }
};

void aim_at(plan& load, const std::string& given) {
  const std::string url = boost::trim_copy(given.substr(0, given.find('#')));
  const std::string scheme = "http://";
  if (!boost::beast::iequals(url.substr(0, scheme.size()), scheme))
    throw usage_error("the URL is \"" + given + "\": expected one that starts with http://");
  const std::size_t path = std::min(url.find_first_of("/?", scheme.size()), url.size());
  const std::string host = url.substr(scheme.size(), path - scheme.size());
  load.server = host.ends_with(']') || host.find(':') == std::string::npos ? host + ":80" : host;
  if (host.empty() || host[0] == ':') throw usage_error("the URL is \"" + given + "\": it has no host");
  if (load.server.error()) throw usage_error("the URL is \"" + given + "\": " + load.server.error().message());
  load.request.target((url[path] == '/' ? "" : "/") + url.substr(path));
  load.request.set(http::field::host, host);
}

/// Sends requests over one connection until it ends. Returns what went wrong, if anything did.
std::string converse(const plan& load, tally& results) {
  weft::deadline limit(load.timeout);
  auto connection = weft::tcp_stream::connect(load.server);
  if (!connection) return "connect: " + connection.error().message();
  weft::asio_stream stream(*connection);
  boost::beast::flat_buffer buffer;
  for (boost::system::error_code error;;) {
    const auto start = weft::clock::now();
    limit.reset(start + load.timeout);
    http::response<http::string_body> reply;
    if (http::write(stream, load.request, error); error) return "write: " + error.message();
    if (http::read(stream, buffer, reply, error); error) return "read: " + error.message();
    results.latencies.add(weft::clock::now() - start);
    if (reply.result_int() >= 400) results.add_error("status " + std::to_string(reply.result_int()));
    if (!reply.keep_alive()) return {};
  }
}

void keep_connecting(const plan& load, tally& results) {
  while (weft::this_fiber::checkpoint()) {
    const std::string problem = converse(load, results);
    if (problem.empty()) continue;
    results.add_error(problem);
    weft::this_fiber::sleep_for(100ms);
  }
}

/// Returns when the deadline passes.
void show_progress(const tally& results, weft::clock::time_point start) {
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  std::uint64_t before = 0;
  for (int second = 1; weft::this_fiber::sleep_until(start + second * 1s); ++second) {
    const std::uint64_t now = results.latencies.count();
    std::fprintf(stderr, "%4d s %10" PRIu64 " replies in the last second%c", second, now - std::exchange(before, now),
                 is_terminal ? '\r' : '\n');
  }
  if (is_terminal) std::fputs("\x1b[K", stderr);
}

int report(const tally& results, seconds elapsed) {
  const std::uint64_t replies = results.latencies.count();
  std::printf("requests:   %" PRIu64 " in %.2f s\n", replies, elapsed.count());
  std::printf("requests/s: %.0f\nlatency:   ", static_cast<double>(replies) / elapsed.count());
  for (const double percent : {50.0, 90.0, 99.0, 99.9, 100.0})
    std::printf(" p%g %.2f ms ", percent, 1e3 * seconds(results.latencies.percentile(percent)).count());
  std::uint64_t errors = 0;
  for (const auto& [what, count] : results.errors) errors += count;
  std::printf("\nerrors:     %" PRIu64 "\n", errors);
  for (const auto& [what, count] : results.errors) std::printf("  %" PRIu64 " x %s\n", count, what.c_str());
  return errors == 0 && replies > 0 ? 0 : 1;
}

int apply(const plan& load) {
  tally results;
  const auto start = weft::clock::now();
  const weft::deadline end(start + load.duration);
  std::vector<weft::task<>> clients;
  while (clients.size() < load.connections) clients.push_back(weft::spawn([&] { keep_connecting(load, results); }));
  show_progress(results, start);
  for (auto& client : clients) client.get();
  return report(results, weft::clock::now() - start);
}

}  // namespace

int main(int argc, char** argv) try {
  plan load;
  const std::array<option, 5> known{{{"connections", required_argument, nullptr, 'c'},
                                     {"duration", required_argument, nullptr, 'd'},
                                     {"timeout", required_argument, nullptr, 't'},
                                     {"help", no_argument, nullptr, 'h'}}};
  for (int letter = 0; (letter = getopt_long(argc, argv, "c:d:t:h", known.data(), nullptr)) != -1;) {
    if (letter == 'c') load.connections = parse_count("--connections", optarg, 1'000'000);
    if (letter == 'd') load.duration = parse_time("--duration", optarg);
    if (letter == 't') load.timeout = parse_time("--timeout", optarg);
    if (letter == 'h') return std::fputs(usage, stdout), 0;
    if (letter == '?') return std::fputs(usage, stderr), 2;
  }
  if (argc - optind != 1) throw usage_error("expected one URL; try --help");
  aim_at(load, argv[optind]);
  raise_descriptor_limit();
  return apply(load);
} catch (const std::exception& error) {
  return report_failure("httpload", error);
}
