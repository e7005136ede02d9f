// An HTTP/1.1 server with a fiber for each active connection. Boost.Beast does the HTTP, through its blocking calls.
#include <getopt.h>

#include <weft/asio_stream.hpp>
// After weft's header, which works round a missing include in Asio 1.74.
#include <array>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <weft/tls.hpp>
#include <weft/weft.hpp>

#include "support/command_line.hpp"
#include "support/patience.hpp"
#include "support/server.hpp"

namespace {

namespace http = boost::beast::http;
using namespace std::chrono_literals;
using request = http::request<http::string_body>;
using response = http::response<http::string_body>;

constexpr std::uint32_t longest_header = 16 << 10;
constexpr std::uint64_t longest_body = 1 << 20;

// A connection that has been silent for so long gives up its fiber and its buffer.
constexpr auto time_before_quiet = 1s;

std::chrono::milliseconds idle_timeout = 60s;
weft::clock::duration max_delay = weft::clock::duration::max();

constexpr const char* usage = R"(usage: http_server [options]

  -l, --listen ADDRESS     where to listen (default 127.0.0.1:8080; port 0 picks a free one)
  -t, --idle-timeout TIME  how long a client may take over its next request (default 60s)
  -g, --grace TIME         how long requests may go on after SIGTERM or SIGINT (default 30s)
  -d, --max-delay TIME     answer 503 while ready fibers wait longer than this for a turn (default: never)
  -c, --cert FILE          serve HTTPS with this certificate chain, in PEM
  -k, --key FILE           and this private key
  -h, --help

GET / greets, and POST /echo returns its body. GET /stats shows what each worker has done, and /metrics is for Prometheus.
A header may have 16 KiB and a body 1 MiB. WEFT_WORKERS sets the number of threads.
)";

std::string worker_table() {
  const weft::runtime_stats stats = weft::current_runtime().stats();
  std::ostringstream table;
  auto row = [&](auto... cells) { ((table << std::setw(14) << cells), ...) << '\n'; };
  auto row_of = [&](auto name, const weft::worker_stats& one) {
    row(name, one.switches, one.finished, one.steals, one.rescues, one.sleeps);
  };
  row("worker", "turns run", "fibers ended", "fibers stolen", "rescues", "sleeps");
  for (int index = 0; const weft::worker_stats& worker : stats.workers) row_of(index++, worker);
  if (stats.spares.started != 0) row_of("spares", stats.spares.work);
  table << "live fibers: " << stats.live_fibers << ", stacks: " << stats.stacks << '\n';
  return table.str();
}

std::string metrics() {
  std::ostringstream lines;
  weft::current_runtime().write_metrics(lines);
  return lines.str();
}

response text(http::status status, std::string body) {
  response reply(status, 11, std::move(body));
  reply.set(http::field::content_type, "text/plain");
  reply.prepare_payload();
  return reply;
}

response overloaded() {
  response reply = text(http::status::service_unavailable, "Overloaded\n");
  reply.set(http::field::retry_after, "1");
  return reply;
}

response route(request& asked) {
  const auto path = asked.target().substr(0, asked.target().find('?'));
  if (path == "/stats") return text(http::status::ok, worker_table());
  if (path == "/metrics") return text(http::status::ok, metrics());
  // Those two are answered under overload as well, because that is when they are needed.
  if (weft::current_runtime().queue_delay() > max_delay) return overloaded();
  if (path == "/") return text(http::status::ok, "Hello from weft!\n");
  if (path == "/echo") return text(http::status::ok, std::move(asked.body()));
  return text(http::status::not_found, "Not found\n");
}

response refusal(boost::system::error_code error) {
  auto status = http::status::bad_request;
  if (error == http::error::header_limit) status = http::status::request_header_fields_too_large;
  if (error == http::error::body_limit) status = http::status::payload_too_large;
  response reply = text(status, error.message() + "\n");
  reply.keep_alive(false);
  return reply;
}

bool is_malformed(boost::system::error_code error) {
  return error.category() == http::make_error_code(http::error::bad_method).category() &&
         error != http::error::end_of_stream;
}

enum class outcome { lost_client, said_last_word, went_quiet };

/// What a connection keeps while it is quiet, apart from its socket.
struct session {
  std::optional<weft::tls_stream> tls;
  weft::clock::time_point silent_since = weft::clock::now();
};

response reply_to(request& asked, bool is_last) {
  response reply = route(asked);
  reply.version(asked.version());
  reply.keep_alive(asked.keep_alive() && !is_last);
  if (asked.method() == http::verb::head) reply.body().clear();
  return reply;
}

boost::system::error_code read_request(auto& stream, boost::beast::flat_buffer& buffer, request& into) {
  boost::system::error_code error;
  http::request_parser<http::string_body> parser;
  parser.header_limit(longest_header);
  parser.body_limit(longest_body);
  http::read_header(stream, buffer, parser, error);
  if (!error && boost::beast::iequals(parser.get()[http::field::expect], "100-continue"))
    http::write(stream, response(http::status::continue_, 11), error);
  if (!error && !parser.is_done()) http::read(stream, buffer, parser, error);
  into = parser.release();
  return error;
}

template <class Stream>
outcome answer_requests(Stream& stream, session& state, patience& waiting) {
  // The parser's limits leave out chunk extensions and trailers.
  boost::beast::flat_buffer buffer(4 * longest_header);
  for (bool keep_alive = true; keep_alive;) {
    boost::system::error_code error;
    waiting.await_request(weft::clock::now() - state.silent_since);
    if (buffer.size() == 0) {
      const weft::deadline quiet(waiting.is_draining() ? weft::clock::duration::max() : time_before_quiet);
      buffer.commit(stream.read_some(buffer.prepare(1024), error));
      if (error == boost::asio::error::timed_out && quiet.expired() && !waiting.has_run_out())
        return outcome::went_quiet;
    }
    if (error) return outcome::lost_client;
    waiting.begin_request();

    request asked;
    error = read_request(stream, buffer, asked);
    if (error && !is_malformed(error)) return outcome::lost_client;
    const response reply = error ? refusal(error) : reply_to(asked, waiting.is_draining() && buffer.size() == 0);
    keep_alive = reply.keep_alive();
    http::write(stream, reply, error);
    if (error) return outcome::lost_client;
    state.silent_since = weft::clock::now();
  }
  return outcome::said_last_word;
}

outcome answer_over_tls(weft::tcp_stream& connection, weft::tls_stream& tls, session& state, patience& waiting) {
  std::swap(connection, tls.socket());
  weft::asio_stream stream(tls);
  const outcome how = answer_requests(stream, state, waiting);
  if (const weft::deadline lingering(1s); how == outcome::said_last_word) static_cast<void>(tls.shutdown_write());
  std::swap(connection, tls.socket());
  return how;
}

void serve(weft::tcp_stream& connection, session state, connections& clients) {
  outcome how = outcome::lost_client;
  {
    patience waiting(idle_timeout, clients.draining());
    weft::asio_stream plain(connection);
    do
      how =
          state.tls ? answer_over_tls(connection, *state.tls, state, waiting) : answer_requests(plain, state, waiting);
    while (how == outcome::went_quiet && waiting.is_draining());
  }
  if (how == outcome::went_quiet) {
    const weft::clock::time_point limit = state.silent_since + idle_timeout;
    clients.set_aside(std::move(connection), limit,
                      [kept = std::move(state), &clients](weft::tcp_stream woken) mutable {
                        serve(woken, std::move(kept), clients);
                      });
    return;
  }
  if (how == outcome::said_last_word) linger(connection, clients);
}

void serve_over_tls(weft::tcp_stream& connection, const weft::tls_context& context, connections& clients) {
  session state;
  {
    const patience waiting(idle_timeout, clients.draining());
    auto accepted = weft::tls_stream::accept(std::move(connection), context);
    if (!accepted) return;
    connection = std::move(state.tls.emplace(*std::move(accepted)).socket());
  }
  serve(connection, std::move(state), clients);
}

std::optional<weft::tls_context> load_tls(const std::string& certificate, const std::string& key) {
  if (certificate.empty() != key.empty()) throw usage_error("--cert and --key go together");
  if (certificate.empty()) return std::nullopt;
  auto context = weft::tls_context::server(certificate, key);
  if (!context) throw std::system_error(context.error(), "can't use --cert " + certificate + " with --key " + key);
  context->set_alpn({"http/1.1", "http/1.0"});
  return *context;
}

}  // namespace

int main(int argc, char** argv) try {
  weft::address where = "127.0.0.1:8080";
  std::chrono::milliseconds grace = 30s;
  std::string certificate, key;
  const std::array<option, 8> known{{{"listen", required_argument, nullptr, 'l'},
                                     {"idle-timeout", required_argument, nullptr, 't'},
                                     {"grace", required_argument, nullptr, 'g'},
                                     {"max-delay", required_argument, nullptr, 'd'},
                                     {"cert", required_argument, nullptr, 'c'},
                                     {"key", required_argument, nullptr, 'k'},
                                     {"help", no_argument, nullptr, 'h'}}};
  for (int letter = 0; (letter = getopt_long(argc, argv, "l:t:g:d:c:k:h", known.data(), nullptr)) != -1;) {
    if (letter == 'l') where = optarg;
    if (letter == 't') idle_timeout = parse_time("--idle-timeout", optarg);
    if (letter == 'g') grace = parse_time("--grace", optarg);
    if (letter == 'd') max_delay = parse_time("--max-delay", optarg);
    if (letter == 'c') certificate = optarg;
    if (letter == 'k') key = optarg;
    if (letter == 'h') return std::cout << usage, 0;
    if (letter == '?') return std::cerr << usage, 2;
  }
  if (optind < argc) throw usage_error(std::string("unexpected argument \"") + argv[optind] + "\"; try --help");

  const std::optional<weft::tls_context> tls = load_tls(certificate, key);
  auto on_connection = [&](weft::tcp_stream& connection, connections& clients) {
    tls ? serve_over_tls(connection, *tls, clients) : serve(connection, {}, clients);
  };
  weft::run([&] { serve_until_signalled(where, tls ? "https" : "http", grace, on_connection); });
} catch (const std::exception& error) {
  return report_failure("http_server", error);
}
