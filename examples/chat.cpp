// A WebSocket chat. Each client has a reader, a writer and a short queue, so a slow one is dropped and holds nobody up.
#include <getopt.h>

#include <weft/asio_stream.hpp>
// After weft's header, which works round a missing include in Asio 1.74.
#include <array>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/websocket.hpp>
#include <iostream>
#include <list>
#include <memory>
#include <mutex>
#include <weft/weft.hpp>

#include "support/chat_page.hpp"
#include "support/command_line.hpp"
#include "support/server.hpp"

namespace {

namespace beast = boost::beast;
namespace http = beast::http;
namespace websocket = beast::websocket;
using namespace std::chrono_literals;
using message = std::shared_ptr<const std::string>;
using request = http::request<http::empty_body>;
using socket_type = websocket::stream<weft::asio_stream<weft::duplex_stream&>, false>;

constexpr std::size_t longest_message = 16 << 10;
constexpr std::size_t most_queued = 1024;

constexpr const char* usage = R"(usage: chat [options]

  -l, --listen ADDRESS     where to listen (default 127.0.0.1:8080; port 0 picks a free one)
  -t, --idle-timeout TIME  how long a client may leave pings unanswered (default 60s)
  -h, --help

Open the address in a browser. A message may have 16 KiB, and a client that falls 1,024 behind is dropped.
)";

class room {
 public:
  /// In the room for as long as it lives.
  class member {
   public:
    member(room& joined, weft::tcp_stream& connection) : room_(joined), connection_(connection) {
      const std::lock_guard guard(room_.lock_);
      name = "guest " + std::to_string(++room_.guests_);
      place_ = room_.members_.insert(room_.members_.end(), this);
    }
    member(const member&) = delete;
    member& operator=(const member&) = delete;
    ~member() {
      const std::lock_guard guard(room_.lock_);
      room_.members_.erase(place_);
    }

    /// Never waits. Closing the connection ends the member's reader and writer.
    void deliver(const message& text) {
      if (queue.try_send(text).error() == weft::errc::would_block) connection_.abort();
    }

    std::string name;
    const weft::channel<message> queue{most_queued};

   private:
    room& room_;
    weft::tcp_stream& connection_;
    std::list<member*>::iterator place_;
  };

  void say(std::string text) {
    const message shared = std::make_shared<const std::string>(std::move(text));
    const std::lock_guard guard(lock_);
    for (member* each : members_) each->deliver(shared);
  }

 private:
  weft::mutex lock_;
  std::list<member*> members_;
  std::uint64_t guests_ = 0;
};

void write_messages(socket_type& socket, const weft::channel<message>& queue, std::chrono::milliseconds ping_period) {
  weft::duplex_stream& line = socket.next_layer().stream();
  weft::ticker pings(ping_period);
  beast::error_code error;
  auto send = [&](const auto& write) {
    if (!line.writing(write)) error = boost::asio::error::broken_pipe;
  };
  auto forward = [&](const weft::result<message>& text) {
    // The queue is closed when the server is going down.
    send([&] {
      text ? void(socket.write(boost::asio::buffer(**text), error)) : socket.close(websocket::going_away, error);
    });
  };
  auto ping = [&] { send([&] { socket.ping({}, error); }); };
  while (!error && weft::select(weft::on_recv(queue, forward), weft::on_tick(pings, ping))) continue;
}

void converse(room& everyone, weft::tcp_stream& connection, const request& upgrade, std::chrono::milliseconds timeout,
              const std::stop_token& draining) {
  weft::deadline silence(timeout);
  weft::duplex_stream line(connection);
  socket_type socket(line);
  socket.read_message_max(longest_message);
  socket.control_callback([&](websocket::frame_type, beast::string_view) { silence.reset(timeout); });
  beast::error_code error;
  if (!line.reading([&] { socket.accept(upgrade, error); }) || error) return;

  room::member self(everyone, connection);
  const std::stop_callback on_drain(draining, [&] { self.queue.close(); });
  const auto writer = weft::spawn([&] { write_messages(socket, self.queue, std::max(timeout / 3, 1ms)); });
  everyone.say(self.name + " joined");
  for (beast::flat_buffer buffer;; buffer.clear()) {
    bool is_text = false;
    if (!line.reading([&] { socket.read(buffer, error), is_text = socket.got_text(); }) || error) break;
    silence.reset(timeout);
    // Beast has checked that text is UTF-8. Anything else would make every browser hang up.
    if (is_text) everyone.say(self.name + ": " + beast::buffers_to_string(buffer.data()));
    weft::this_fiber::yield();  // the writers get a turn for each message, however fast they come
  }
  everyone.say(self.name + " left");
}

// Browsers let any site open a WebSocket to any other, and only say where they come from.
bool comes_from_our_page(const request& asked) {
  const beast::string_view origin = asked[http::field::origin];
  return origin.empty() || beast::iequals(origin.substr(origin.rfind('/') + 1), asked[http::field::host]);
}

void serve(room& everyone, weft::tcp_stream& connection, std::chrono::milliseconds timeout,
           const std::stop_token& draining) {
  request asked;
  {
    const weft::deadline limit(timeout);
    weft::asio_stream stream(connection);
    beast::flat_buffer buffer(64 << 10);  // the parser's own limits leave out chunk extensions and trailers
    beast::error_code error;
    http::read(stream, buffer, asked, error);
    if (error) return;
    if (const bool is_allowed = comes_from_our_page(asked); !is_allowed || !websocket::is_upgrade(asked)) {
      http::response<http::string_body> reply(is_allowed ? http::status::not_found : http::status::forbidden, 11);
      if (is_allowed && asked.target() == "/") reply = {http::status::ok, 11, chat_page};
      reply.set(http::field::content_type, "text/html; charset=utf-8");
      reply.keep_alive(false);
      reply.prepare_payload();
      http::write(stream, reply, error);
      return;
    }
  }
  converse(everyone, connection, asked, timeout, draining);
}

}  // namespace

int main(int argc, char** argv) try {
  weft::address where = "127.0.0.1:8080";
  std::chrono::milliseconds timeout = 60s;
  const std::array<option, 4> known{{{"listen", required_argument, nullptr, 'l'},
                                     {"idle-timeout", required_argument, nullptr, 't'},
                                     {"help", no_argument, nullptr, 'h'}}};
  for (int letter = 0; (letter = getopt_long(argc, argv, "l:t:h", known.data(), nullptr)) != -1;) {
    if (letter == 'l') where = optarg;
    if (letter == 't') timeout = parse_time("--idle-timeout", optarg);
    if (letter == 'h') return std::cout << usage, 0;
    if (letter == '?') return std::cerr << usage, 2;
  }
  if (optind < argc) throw usage_error(std::string("unexpected argument \"") + argv[optind] + "\"; try --help");

  room everyone;
  auto on_connection = [&](weft::tcp_stream& connection, const connections& clients) {
    serve(everyone, connection, timeout, clients.draining());
  };
  weft::run([&] { serve_until_signalled(where, "http", 2s, on_connection); });
} catch (const std::exception& error) {
  return report_failure("chat", error);
}
