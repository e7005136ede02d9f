#include <httplib.h>

#include "tests/support/harness.hpp"

namespace {

class fiber_for_each_connection : public httplib::TaskQueue {
 public:
  explicit fiber_for_each_connection(weft::runtime& pool) : connections_(pool) {}
  void enqueue(std::function<void()> serve) override { connections_.go(std::move(serve)); }
  void shutdown() override { connections_.wait(); }

 private:
  weft::task_group connections_;
};

// It routes with std::regex, which recurses for each character. Its own limit on a URL is 8,192.
TEST(httplib_server, answers_a_long_url_on_a_default_stack) {
  weft::runtime pool({.workers = 1});
  httplib::Server server;
  server.new_task_queue = [&] { return new fiber_for_each_connection(pool); };
  server.Get("/files/(.*)", [](const auto& request, auto& reply) {
    EXPECT_NE(this_fiber::id(), 0);
    reply.set_content(request.matches[1].str(), "text/plain");
  });
  const int port = server.bind_to_any_port("127.0.0.1");
  const std::jthread serving([&] { server.listen_after_bind(); });

  for (const std::size_t length : {1000, 8000}) {
    const std::string name(length, 'a');
    const httplib::Result reply = httplib::Client("127.0.0.1", port).Get("/files/" + name);
    EXPECT_EQ(reply ? reply->body : "", name);
  }
  server.stop();
}

}  // namespace
