#include <hiredis/hiredis.h>

#include <condition_variable>
#include <mutex>

#include "tests/hook/clients/uneven_load.hpp"
#include "tests/support/servers/servers.hpp"

namespace {

class redis_client {
 public:
  explicit redis_client(const redis_server& server) : context_(redisConnect("localhost", server.port), redisFree) {}

  /// The reply, or the last part of it, or the client's error in brackets.
  std::string ask(const std::string& command) {
    const std::unique_ptr<redisReply, void (*)(void*)> reply(
        static_cast<redisReply*>(redisCommand(context_.get(), command.c_str())), freeReplyObject);
    if (!reply) return "[" + std::string(context_->errstr) + "]";
    const redisReply& last = reply->elements > 0 ? *reply->element[reply->elements - 1] : *reply;
    return last.str ? last.str : std::to_string(last.integer);
  }

  void await_blocked(int clients) {
    const std::string wanted = "\nblocked_clients:" + std::to_string(clients) + "\r";
    while (ask("INFO clients").find(wanted) == std::string::npos) continue;
  }

 private:
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

using hiredis = on_workers<1>;
using hiredis_on_four = on_workers<4>;

TEST_F(hiredis, has_500_connections_in_blpop_at_once_on_one_worker) {
  const redis_server server;
  fan_out(*pool, 501, [&](int id) {
    redis_client client(server);
    const std::string number = std::to_string(id);
    if (id < 500) {
      EXPECT_EQ(client.ask("BLPOP list" + number + " 0"), number);
      return;
    }
    client.await_blocked(500);
    for (int other = 0; other < 500; ++other)
      client.ask("RPUSH list" + std::to_string(other) + " " + std::to_string(other));
  });
  EXPECT_EQ(pool->stats().blocked_calls, 0);
}

TEST_F(hiredis_on_four, gives_every_reply_to_its_own_caller_under_uneven_load) {
  const redis_server server;
  expect_own_replies(*pool, [&] {
    return [client = redis_client(server)](const std::string& text) mutable { return client.ask("ECHO " + text); };
  });
}

TEST(hiredis_behind_a_stuck_fiber, gets_its_replies) {
  const redis_server server;
  expect_own_replies_after_moves([&] {
    return [client = redis_client(server)](const std::string& text) mutable { return client.ask("ECHO " + text); };
  });
}

// With no spare to fall back on, a worker that blocked would hang. Each fiber has a turn for its start, its reply and
// each wake-up, which is far less than polling would take.
TEST(hiredis_pool, shares_4_connections_among_2000_fibers_through_a_condition_variable) {
  const redis_server server;
  constexpr int fibers = plain_build ? 2000 : 200;
  for (const std::size_t workers : {1, 4}) {
    std::mutex lock;
    std::condition_variable freed;
    std::vector<redis_client> idle;
    while (idle.size() < 4) idle.emplace_back(server);
    weft::runtime pool({.workers = workers, .spare_workers = 0});
    fan_out(pool, fibers, [&](int id) {
      std::unique_lock guard(lock);
      freed.wait(guard, [&] { return !idle.empty(); });
      redis_client client = std::move(idle.back());
      idle.pop_back(), guard.unlock();
      EXPECT_EQ(client.ask("ECHO " + std::to_string(id)), std::to_string(id));
      guard.lock(), idle.push_back(std::move(client)), guard.unlock();
      freed.notify_one();
    });
    EXPECT_LT(pool.stats().switches, 8 * fibers);
    EXPECT_EQ(pool.stats().own_threads, 0);
  }
}

TEST_F(hiredis, is_interrupted_mid_call_by_a_deadline) {
  const redis_server server;
  pool->run([&] {
    redis_client client(server);
    weft::deadline limit(1h);
    const auto trigger = weft::spawn([&] { redis_client(server).await_blocked(1), limit.reset(1ms); });
    // hiredis 1 has words of its own for ETIMEDOUT.
    EXPECT_EQ(client.ask("BLPOP never 0"), HIREDIS_MAJOR == 0 ? "[Connection timed out]" : "[recv timeout]");
  });
}

TEST_F(hiredis, gives_its_usual_error_when_the_server_is_killed_mid_call) {
  const redis_server server;
  auto waiter = pool->spawn([&] { return redis_client(server).ask("BLPOP never 0"); });
  redis_client(server).await_blocked(1);
  server.send(SIGKILL);
  EXPECT_EQ(waiter.get(), "[Server closed the connection]");
}

}  // namespace
