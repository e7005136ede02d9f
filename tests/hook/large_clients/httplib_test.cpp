#include <httplib.h>

#include "tests/support/harness.hpp"

namespace {

// Its client does its I/O under a recursive mutex. The server answers only once every client has asked.
TEST(httplib_client, overlaps_with_others_on_one_worker_and_takes_turns_when_it_is_shared) {
  constexpr int clients = 4;
  weft::wait_group all_have_asked(clients);
  httplib::Server server;
  server.Get("/meet", [&](const auto&, auto&) { all_have_asked.done(), all_have_asked.wait(); });
  server.Get("/echo",
             [](const auto& request, auto& reply) { reply.set_content(request.get_param_value("n"), "text/plain"); });
  const int port = server.bind_to_any_port("127.0.0.1");
  const std::jthread serving([&] { server.listen_after_bind(); });
  httplib::Client shared("127.0.0.1", port);

  weft::runtime pool({.workers = 1});
  fan_out(pool, clients, [&](int id) {
    EXPECT_TRUE(httplib::Client("127.0.0.1", port).Get("/meet"));
    const httplib::Result reply = shared.Get("/echo?n=" + std::to_string(id));
    EXPECT_EQ(reply ? reply->body : "", std::to_string(id));
  });
  server.stop();
  EXPECT_EQ(pool.stats().blocked_calls, 0);
}

}  // namespace
