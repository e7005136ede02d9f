#include "tests/hook/clients/curl_client.hpp"
#include "tests/hook/clients/uneven_load.hpp"
#include "tests/support/servers/servers.hpp"

namespace {

// The kernel accepts connections for a server that is frozen, but nothing answers.
struct libcurl : testing::Test {
  libcurl() { curl_global_init(CURL_GLOBAL_DEFAULT); }
  ~libcurl() override { curl_global_cleanup(); }

  weft::task<std::string> start_transfer(const std::string& text) {
    return pool.spawn([this, text] { return curl_client(&sent).post(server.url + "/echo", text); });
  }

  const example_server server{EXAMPLES "/http_server"};
  weft::runtime pool{{.workers = 1}};
  std::atomic<int> sent = 0;
};

TEST_F(libcurl, has_200_transfers_in_flight_on_one_worker_before_the_server_answers_any) {
  server.freeze();
  std::vector<weft::task<std::string>> transfers(200);
  for (int id = 0; id < 200; ++id) transfers[id] = start_transfer(std::to_string(id));
  spin_until([&] { return sent == 200; });
  server.send(SIGCONT);
  for (int id = 0; id < 200; ++id) EXPECT_EQ(transfers[id].get(), std::to_string(id));
  EXPECT_EQ(pool.stats().blocked_calls, 0);
}

TEST_F(libcurl, gives_every_reply_to_its_own_caller_on_four_workers_under_uneven_load) {
  weft::runtime four({.workers = 4});
  expect_own_replies(four, [&] {
    return [&, client = curl_client()](const std::string& text) mutable {
      return client.post(server.url + "/echo", text);
    };
  });
}

TEST_F(libcurl, gets_its_replies_although_its_thread_is_stuck) {
  expect_own_replies_after_moves([&] {
    return [&, client = curl_client()](const std::string& text) mutable {
      return client.post(server.url + "/echo", text);
    };
  });
}

TEST_F(libcurl, is_interrupted_mid_call_by_a_deadline) {
  server.freeze();
  pool.run([&] {
    weft::deadline limit(1h);
    const auto trigger = weft::spawn([&] {
      while (sent == 0) this_fiber::yield();
      limit.reset(1ms);
    });
    // Versions differ in what they call a poll that failed.
    EXPECT_THAT(curl_client(&sent).get(server.url), testing::StartsWith("["));
    EXPECT_TRUE(limit.expired());
  });
}

TEST_F(libcurl, gives_its_usual_error_when_the_server_is_killed_mid_call) {
  server.freeze();
  auto transfer = start_transfer("lost");
  spin_until([&] { return sent == 1; });
  server.send(SIGKILL);
  EXPECT_EQ(transfer.get(), "[Failure when receiving data from the peer]");
}

}  // namespace
