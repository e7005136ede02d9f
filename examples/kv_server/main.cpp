// A small Redis: texts with expiry, lists that clients can block on, topics, and a log that survives a crash.
#include <getopt.h>

#include <array>
#include <iostream>
#include <weft/weft.hpp>

#include "../support/command_line.hpp"
#include "../support/server.hpp"
#include "client.hpp"

namespace {

constexpr const char* usage = R"(usage: kv_server [options]

  -l, --listen ADDRESS        where to listen (default 127.0.0.1:6379; port 0 picks a free one)
  -f, --file PATH             an append-only file, which has each change before its reply goes out (default: none)
  -c, --max-clients COUNT     more are refused (default 10000)
  -r, --max-request BYTES     a client that sends a larger one is closed (default 16777216)
  -m, --client-memory BYTES   for all requests, replies and messages that are under way (default 134217728)
  -g, --grace TIME            how long requests may go on after SIGTERM or SIGINT (default 10s)
  -h, --help

It knows GET, SET, INCR, DEL, RPUSH, LPOP, BLPOP, PUBLISH, SUBSCRIBE, UNSUBSCRIBE, PING, ECHO and QUIT, with the options
that they have in Redis 7. It closes a connection that speaks HTTP. The file is never compacted.

It publishes nothing more to a subscriber that has fallen 16 MiB behind. That one gets what was kept for it, and then an
error. While a client doesn't read its replies, its further requests are kept, and count towards --client-memory. Other
requests and replies of up to 64 KiB don't count. While that memory is used up, larger requests wait, and so do publishers
whose subscribers lag. A client that holds some of it and stalls for 2 seconds is then cut.
)";

void serve(service& home, weft::tcp_stream& connection, weft::semaphore::permit place, connections& clients) {
  const std::stop_callback on_drain(clients.draining(), [&] { home.stopping.set(); });
  const client::outcome how = client(home, connection).serve();
  if (how == client::outcome::said_last_word) linger(connection, clients);
  if (how != client::outcome::went_quiet || home.stopping.is_set()) return;
  clients.set_aside(
      std::move(connection), weft::clock::time_point::max(),
      [&, held = std::move(place)](weft::tcp_stream woken) mutable { serve(home, woken, std::move(held), clients); });
}

}  // namespace

int main(int argc, char** argv) try {
  weft::address where = "127.0.0.1:6379";
  std::string path;
  std::size_t most_clients = 10'000, largest_request = 16 << 20, client_memory = 128 << 20;
  std::chrono::milliseconds grace = std::chrono::seconds(10);
  const std::array<option, 8> known{{{"listen", required_argument, nullptr, 'l'},
                                     {"file", required_argument, nullptr, 'f'},
                                     {"max-clients", required_argument, nullptr, 'c'},
                                     {"max-request", required_argument, nullptr, 'r'},
                                     {"client-memory", required_argument, nullptr, 'm'},
                                     {"grace", required_argument, nullptr, 'g'},
                                     {"help", no_argument, nullptr, 'h'}}};
  for (int letter = 0; (letter = getopt_long(argc, argv, "l:f:c:r:m:g:h", known.data(), nullptr)) != -1;) {
    if (letter == 'l') where = optarg;
    if (letter == 'f') path = optarg;
    if (letter == 'c') most_clients = parse_count("--max-clients", optarg, 10'000'000);
    if (letter == 'r') largest_request = parse_count("--max-request", optarg, resp::largest_request);
    if (letter == 'm') client_memory = parse_count("--client-memory", optarg, 1ULL << 40);
    if (letter == 'g') grace = parse_time("--grace", optarg);
    if (letter == 'h') return std::cout << usage, 0;
    if (letter == '?') return std::cerr << usage, 2;
  }
  if (optind < argc) throw usage_error(std::string("unexpected argument \"") + argv[optind] + "\"; try --help");

  weft::run([&] {
    budget memory(client_memory);
    service home{memory, store(path, memory), largest_request};
    weft::semaphore room(static_cast<std::ptrdiff_t>(most_clients));
    auto on_connection = [&](weft::tcp_stream& connection, connections& clients) {
      if (auto place = room.try_acquire()) return serve(home, connection, *std::move(place), clients);
      if (connection.write_all("-ERR max number of clients reached\r\n")) linger(connection, clients);
    };
    serve_until_signalled(where, "redis", grace, on_connection);
  });
} catch (const std::exception& error) {
  return report_failure("kv_server", error);
}
