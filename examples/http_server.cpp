// An HTTP/1.1 server with a fiber for each connection. Boost.Beast does the HTTP, through its blocking calls.
#include <getopt.h>

#include <weft/asio_stream.hpp>
// After weft's header, which works round a missing include in Asio 1.74.
#include <array>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <weft/weft.hpp>

#include "support/command_line.hpp"
#include "support/descriptor_limit.hpp"

namespace {

namespace http = boost::beast::http;
using namespace std::chrono_literals;
using request = http::request<http::string_body>;
using response = http::response<http::string_body>;

constexpr std::uint32_t longest_header = 16 << 10;
constexpr std::uint64_t longest_body = 1 << 20;

constexpr const char* usage = R"(usage: http_server [options]

  -l, --listen ADDRESS     where to listen (default 127.0.0.1:8080; port 0 picks a free one)
  -t, --idle-timeout TIME  how long a client may take over its next request (default 60s)
  -h, --help

GET / greets, GET /stats shows what each worker has done, and POST /echo returns its body.
A header may have 16 KiB and a body 1 MiB. WEFT_WORKERS sets the number of threads.
)";

std::string worker_table() {
  const weft::runtime_stats stats = weft::current_runtime().stats();
  std::ostringstream table;
  auto row = [&](auto... cells) { ((table << std::setw(14) << cells), ...) << '\n'; };
  row("worker", "turns run", "fibers ended", "fibers stolen", "rescues", "sleeps");
  for (int index = 0; const weft::worker_stats& worker : stats.workers)
    row(index++, worker.switches, worker.finished, worker.steals, worker.rescues, worker.sleeps);
  table << "live fibers: " << stats.live_fibers << ", stacks: " << stats.stacks << '\n';
  return table.str();
}

response text(http::status status, std::string body) {
  response reply(status, 11, std::move(body));
  reply.set(http::field::content_type, "text/plain");
  reply.prepare_payload();
  return reply;
}

response route(request& asked) {
  const auto path = asked.target().substr(0, asked.target().find('?'));
  if (path == "/") return text(http::status::ok, "Hello from weft!\n");
  if (path == "/stats") return text(http::status::ok, worker_table());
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

void serve(weft::tcp_stream connection, std::chrono::milliseconds idle_timeout) {
  weft::asio_stream stream(connection);
  boost::beast::flat_buffer buffer;
  for (bool keep_alive = true; keep_alive;) {
    // It bounds the whole exchange, so a client that sends a byte now and then can't hold on to the fiber.
    const weft::deadline limit(idle_timeout);
    http::request_parser<http::string_body> parser;
    parser.header_limit(longest_header);
    parser.body_limit(longest_body);
    boost::system::error_code error;
    http::read_header(stream, buffer, parser, error);
    if (!error && boost::beast::iequals(parser.get()[http::field::expect], "100-continue"))
      http::write(stream, response(http::status::continue_, 11), error);
    if (!error && !parser.is_done()) http::read(stream, buffer, parser, error);
    if (error && !is_malformed(error)) return;

    response reply = error ? refusal(error) : route(parser.get());
    if (!error) {
      reply.version(parser.get().version());
      reply.keep_alive(parser.get().keep_alive());
      if (parser.get().method() == http::verb::head) reply.body().clear();
    }
    keep_alive = reply.keep_alive();
    http::write(stream, reply, error);
    if (error) return;
  }
  // Closing with unread data would send a reset, which can overtake the reply.
  const weft::deadline lingering(1s);
  if (connection.shutdown_write())
    for (std::array<char, 1024> unread; connection.read(unread);) continue;
}

}  // namespace

int main(int argc, char** argv) try {
  weft::address where = "127.0.0.1:8080";
  std::chrono::milliseconds idle_timeout = 60s;
  const std::array<option, 4> known{{{"listen", required_argument, nullptr, 'l'},
                                     {"idle-timeout", required_argument, nullptr, 't'},
                                     {"help", no_argument, nullptr, 'h'}}};
  for (int letter = 0; (letter = getopt_long(argc, argv, "l:t:h", known.data(), nullptr)) != -1;) {
    if (letter == 'l') where = optarg;
    if (letter == 't') idle_timeout = parse_time("--idle-timeout", optarg);
    if (letter == 'h') return std::cout << usage, 0;
    if (letter == '?') return std::cerr << usage, 2;
  }
  if (optind < argc) throw usage_error(std::string("unexpected argument \"") + argv[optind] + "\"; try --help");

  raise_descriptor_limit();
  weft::run([&] {
    auto listener = weft::tcp_listener::bind(where);
    if (!listener) throw std::system_error(listener.error(), "can't listen on " + where.to_string());
    std::cout << "listening on http://" << listener->local_address().to_string() << "/\n" << std::flush;
    for (;;) weft::go(serve, listener->accept().value(), idle_timeout);
  });
} catch (const std::exception& error) {
  std::cerr << "http_server: " << error.what() << '\n';
  return dynamic_cast<const usage_error*>(&error) ? 2 : 1;
}
