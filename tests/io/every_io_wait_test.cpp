// Each I/O wait ends in each of four ways: success, a deadline, a cancel, and a close by another fiber.
#include <functional>
#include <map>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"
#include "tests/tls/certificates.hpp"

namespace {

/// `wait` parks until `satisfy` is called, and `close` closes what it waits on.
struct io_wait {
  std::function<std::error_code()> wait;
  std::function<void()> satisfy, close;
};

using std::make_shared;

weft::unix_address abstract_name() {
  static int made = 0;
  return "@weft-test-" + std::to_string(getpid()) + "-" + std::to_string(++made);
}

const std::string much(1 << 20, 'x');

auto tcp_ends() { return make_shared<connection>(); }

auto unix_ends() {
  struct ends {
    weft::unix_stream near, far;
  };
  auto [near, far] = weft::unix_stream::pair().value();
  return make_shared<ends>(std::move(near), std::move(far));
}

auto pipe_ends() {
  struct ends {
    weft::pipe_stream near, far;
  };
  auto [reader, writer] = weft::pipe_stream::pair().value();
  return make_shared<ends>(std::move(reader), std::move(writer));
}

template <class Link, class Read>
io_wait reading(const Link& link, Read read) {
  return {[=] { return read(link->near).error(); }, [=] { link->far.write_all("line\n").value(); },
          [=] { link->near.close(); }};
}

/// Starts with the socket full. `write` must send more than can come free without the peer's reading.
template <class Link, class Write>
io_wait writing(const Link& link, Write write) {
  link->near.set_send_buffer_size(64 << 10).value();
  link->far.set_receive_buffer_size(64 << 10).value();
  while (send(link->near.native_handle(), much.data(), much.size(), 0) > 0) continue;
  return {[=] {
            const std::error_code error = write(link->near).error();
            if (!error) link->near.close();
            return error;
          },
          [=] {
            for (std::vector<char> buffer(1 << 16); link->far.read(buffer);) continue;
          },
          [=] { link->near.close(); }};
}

/// The same over TLS. The peer only takes the bytes from its socket.
template <class Write>
io_wait writing_over_tls(Write write) {
  const certificate own;
  weft::runtime for_handshake({.workers = 1});
  auto link = make_shared<tls_link>(for_handshake, own.server(), own.trusting_client());
  link->client->socket().set_send_buffer_size(4096).value();
  link->server->socket().set_receive_buffer_size(64 << 10).value();
  while (send(link->client->socket().native_handle(), much.data(), much.size(), 0) > 0) continue;
  return {[=] {
            const std::error_code error = write(*link->client).error();
            if (!error) link->client->close();
            return error;
          },
          [=] {
            for (std::vector<char> buffer(1 << 16); link->server->socket().read(buffer);) continue;
          },
          [=] { link->client->close(); }};
}

std::array<char, 5> room;
constexpr auto read_some = [](auto& from) { return from.read(room); };
constexpr auto read_exactly = [](auto& from) { return from.read_exact(room); };
constexpr auto write_all = [](auto& to) { return to.write_all(much); };
constexpr auto until_failure_or_much = [](auto step) {
  return [step](auto& to) {
    weft::result<std::size_t> count = 0U;
    for (std::size_t sent = 0; count && sent < much.size(); sent += count.value_or(0U)) count = step(to);
    return count;
  };
};

const std::map<std::string, std::function<io_wait()>> waits{
    {"tcp_read", [] { return reading(tcp_ends(), read_some); }},
    {"tcp_read_exact", [] { return reading(tcp_ends(), read_exactly); }},
    {"tcp_write", [] { return writing(tcp_ends(), until_failure_or_much([](auto& to) { return to.write(much); })); }},
    {"tcp_write_all", [] { return writing(tcp_ends(), write_all); }},
    {"tcp_gather_write", [] { return writing(tcp_ends(), [](auto& to) { return to.write_all({"a", much}); }); }},
    {"unix_read", [] { return reading(unix_ends(), read_some); }},
    {"unix_write_all", [] { return writing(unix_ends(), write_all); }},
    {"read_line",
     [] { return reading(tcp_ends(), [](auto& from) { return weft::buffered_reader(from).read_line(9); }); }},
    {"duplex_read",
     [] { return reading(tcp_ends(), [](auto& from) { return weft::duplex_stream(from).read(room); }); }},
    {"duplex_write",
     [] { return writing(tcp_ends(), [](auto& to) { return weft::duplex_stream(to).write_all(much); }); }},
    {"wait_readable",
     [] { return reading(tcp_ends(), [](auto& from) { return weft::wait_readable(from.native_handle()); }); }},
    {"wait_writable",
     [] { return writing(unix_ends(), [](auto& to) { return weft::wait_writable(to.native_handle()); }); }},
    {"select_readable", [] { return reading(tcp_ends(), [](auto& from) { return weft::select(on_readable(from)); }); }},
    {"select_writable",
     [] { return writing(unix_ends(), [](auto& to) { return weft::select(weft::on_writable(to)); }); }},
    {"buffered_write",
     [] {
       return writing(unix_ends(), [](auto& to) {
         weft::buffered_writer writer(to);
         return writer.write_all(much).and_then([&] { return writer.flush(); });
       });
     }},
    {"tls_write_all", [] { return writing_over_tls(write_all); }},
    {"tls_write_and_flush",
     [] {
       return writing_over_tls([](auto& to) {
         return until_failure_or_much([](auto& stream) { return stream.write(much); })(to).and_then(
             [&](std::size_t) { return to.flush(); });
       });
     }},
    {"pipe_read", [] { return reading(pipe_ends(), read_some); }},
    {"pipe_write",
     [] {
       auto ends = pipe_ends();
       return io_wait{[=] { return ends->far.write_all(much).error(); },
                      [=] { EXPECT_TRUE(ends->near.read_exact(std::string(much))); }, [=] { ends->far.close(); }};
     }},
    {"select_signal",
     [] {
       auto signals = make_shared<weft::signal_set>(weft::signal_set({SIGUSR1}));
       return io_wait{[=] { return weft::select(on_signal(*signals)).error(); }, [] { raise(SIGUSR1); },
                      [=] { signals->close(); }};
     }},
    {"tcp_accept",
     [] {
       auto listener = make_shared<weft::tcp_listener>(listen_on_loopback());
       return io_wait{[=] { return listener->accept().error(); },
                      [=] { weft::tcp_stream::connect(listener->local_address()).value(); },
                      [=] { listener->close(); }};
     }},
    {"unix_accept",
     [] {
       auto listener = make_shared<weft::unix_listener>(weft::unix_listener::bind(abstract_name()).value());
       return io_wait{[=] { return listener->accept().error(); },
                      [=] { weft::unix_stream::connect(listener->local_address()).value(); },
                      [=] { listener->close(); }};
     }},
    {"udp_recv_from",
     [] {
       auto socket = make_shared<weft::udp_socket>(weft::udp_socket::bind("127.0.0.1:0").value());
       return io_wait{[=] { return socket->recv_from(room).error(); },
                      [=] { socket->send_to("!", socket->local_address()).value(); }, [=] { socket->close(); }};
     }},
    {"signal_set",
     [] {
       auto signals = make_shared<weft::signal_set>(weft::signal_set({SIGUSR1}));
       return io_wait{[=] { return signals->wait().error(); }, [] { raise(SIGUSR1); }, [=] { signals->close(); }};
     }},
    // Nobody else has the socket of a connect, so what another fiber can close is the listener.
    {"tcp_connect",
     [] {
       auto deaf = make_shared<deaf_listener>();
       return io_wait{[where = deaf->listener.local_address()] { return weft::tcp_stream::connect(where).error(); },
                      [=] { deaf->listener.accept().value(); }, [=] { deaf->listener.close(); }};
     }},
    {"unix_connect", [] {
       const weft::unix_address where = abstract_name();
       auto full = make_shared<weft::unix_listener>(weft::unix_listener::bind(where, {.backlog = 0}).value());
       weft::unix_stream::connect(where).value();
       return io_wait{[=] { return weft::unix_stream::connect(where).error(); }, [=] { full->accept().value(); },
                      [=] { full->close(); }};
     }}};

struct every_io_wait : testing::WithParamInterface<std::tuple<std::string, int>>, with_runtime {
  every_io_wait() : with_runtime(std::get<1>(GetParam())) {}

  static const std::string& name() { return std::get<0>(GetParam()); }

  /// Parks a fiber and a thread, each in a wait of its own, and has a fiber call `end` on each.
  void expect_outcome(std::function<void()> io_wait::* end, std::error_code expected) {
    for (const bool as_fiber : {true, false}) {
      const io_wait subject = waits.at(name())();
      auto wait = [&] { EXPECT_EQ(subject.wait(), expected); };
      weft::task<> fiber = as_fiber ? spawn_parked(*pool, wait) : pool->spawn([] {});
      const std::jthread thread = as_fiber ? std::jthread() : thread_parked(wait);
      end == &io_wait::close ? pool->run(subject.close) : subject.satisfy();
      fiber.get();
    }
  }
};

std::vector<std::string> names() {
  std::vector<std::string> all;
  all.reserve(waits.size());
  for (const auto& each : waits) all.push_back(each.first);
  return all;
}

INSTANTIATE_TEST_SUITE_P(, every_io_wait, testing::Combine(testing::ValuesIn(names()), testing::Values(1, 2, 8)),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::to_string(std::get<1>(test.param));
                         });

TEST_P(every_io_wait, succeeds) { expect_outcome(&io_wait::satisfy, {}); }

TEST_P(every_io_wait, fails_when_another_fiber_closes) {
  const auto error = name().ends_with("connect") ? std::errc::connection_refused : std::errc::bad_file_descriptor;
  expect_outcome(&io_wait::close, std::make_error_code(error));
}

TEST_P(every_io_wait, ends_at_a_deadline_and_at_a_cancel) {
  const io_wait subject = waits.at(name())();
  on_fiber_and_thread([&] {
    const weft::deadline limit(2ms);
    EXPECT_EQ(subject.wait(), timed_out);
    EXPECT_TRUE(limit.expired());
  });
  auto waiter = spawn_parked(*pool, subject.wait);
  waiter.cancel();
  EXPECT_EQ(waiter.get(), canceled);
}

}  // namespace
