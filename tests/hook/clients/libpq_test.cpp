#include <libpq-fe.h>

#include "tests/hook/clients/uneven_load.hpp"
#include "tests/support/servers/servers.hpp"

namespace {

class postgres_client {
 public:
  explicit postgres_client(const postgres_server& server)
      : connection_(PQconnectdb(server.connection_string.c_str()), PQfinish) {}

  /// The first value, or the client's error in brackets.
  std::string ask(const std::string& query) {
    const std::unique_ptr<PGresult, void (*)(PGresult*)> reply(PQexec(get(), query.c_str()), PQclear);
    if (PQresultStatus(reply.get()) != PGRES_TUPLES_OK) return "[" + std::string(PQerrorMessage(get())) + "]";
    return PQgetvalue(reply.get(), 0, 0);
  }

  void await_sleepers(int count) {
    for (std::string seen; seen != std::to_string(count);) {
      seen = ask("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
      ASSERT_THAT(seen, Not(HasSubstr("[")));
    }
  }

  PGconn* get() const { return connection_.get(); }

 private:
  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_;
};

constexpr const char* long_sleep = "SELECT pg_sleep(3600)";

struct libpq : testing::TestWithParam<bool> {
  const postgres_server server{GetParam()};
  weft::runtime pool{{.workers = 1}};
};
INSTANTIATE_TEST_SUITE_P(, libpq, testing::Bool(), [](auto given) { return given.param ? "tls" : "plain"; });

TEST_P(libpq, has_50_connections_in_pg_sleep_at_once_on_one_worker) {
  fan_out(pool, 51, [&](int id) {
    postgres_client client(server);
    EXPECT_EQ(PQsslInUse(client.get()), GetParam());
    if (id < 50) {
      EXPECT_THAT(client.ask(long_sleep), HasSubstr("canceling statement"));
      return;
    }
    client.await_sleepers(50);
    client.ask("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query = '" + std::string(long_sleep) + "'");
  });
  EXPECT_EQ(pool.stats().blocked_calls, 0);
}

TEST_P(libpq, gives_every_reply_to_its_own_caller_on_four_workers_under_uneven_load) {
  weft::runtime four({.workers = 4});
  expect_own_replies(four, [&] {
    return [client = postgres_client(server)](const std::string& text) mutable {
      return client.ask("SELECT '" + text + "'");
    };
  });
}

TEST_P(libpq, gets_its_replies_although_its_thread_is_stuck) {
  expect_own_replies_after_moves([&] {
    return [client = postgres_client(server)](const std::string& text) mutable {
      return client.ask("SELECT '" + text + "' FROM pg_sleep(0.001)");
    };
  });
}

TEST_P(libpq, is_interrupted_mid_call_by_a_deadline) {
  pool.run([&] {
    postgres_client client(server);
    weft::deadline limit(1h);
    const auto trigger = weft::spawn([&] { postgres_client(server).await_sleepers(1), limit.reset(1ms); });
    EXPECT_THAT(client.ask(long_sleep), HasSubstr("Connection timed out"));
  });
}

TEST_P(libpq, gives_its_usual_error_when_the_server_is_killed_mid_call) {
  postgres_client client(server);
  auto waiter = pool.spawn([&] { return client.ask(long_sleep); });
  postgres_client(server).await_sleepers(1);
  server.send(SIGQUIT);
  EXPECT_THAT(waiter.get(), testing::ContainsRegex("closed (the connection )?unexpectedly|EOF detected"));
  EXPECT_EQ(PQstatus(client.get()), CONNECTION_BAD);
}

}  // namespace
