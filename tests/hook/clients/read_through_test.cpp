// The example of that name, between a real Redis and a real PostgreSQL.
#include <libpq-fe.h>

#include <set>

#include "tests/hook/clients/curl_client.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/servers/servers.hpp"

namespace {

struct read_through : testing::Test {
  read_through() {
    run("CREATE TABLE items (key text PRIMARY KEY, value text NOT NULL);"
        "INSERT INTO items SELECT 'key' || n, 'value' || n FROM generate_series(0, 99) n");
  }
  ~read_through() override { PQfinish(admin); }

  void run(const char* commands) const {
    PGresult* reply = PQexec(admin, commands);
    EXPECT_EQ(PQresultStatus(reply), PGRES_COMMAND_OK) << PQerrorMessage(admin);
    PQclear(reply);
  }

  example_server service(const std::string& timeout, const std::string& pool_size = "2") const {
    return example_server(EXAMPLES "/read_through",
                          {"--redis", "127.0.0.1:" + std::to_string(redis.port), "--postgres",
                           postgres.connection_string, "--pool", pool_size, "--timeout", timeout});
  }

  static std::string get(const example_server& from, const std::string& key) {
    curl_client client;
    const std::string body = client.get(from.url + "/items/" + key);
    return client.status() == 200 ? body : std::to_string(client.status());
  }

  const redis_server redis;
  const postgres_server postgres{false};
  PGconn* admin = PQconnectdb(postgres.connection_string.c_str());
};

TEST_F(read_through, serves_many_from_a_small_pool_then_from_the_cache_and_without_it) {
  const example_server patient = service("1h");
  weft::runtime pool;
  fan_out(pool, 50, [&](int id) { EXPECT_EQ(get(patient, "key" + std::to_string(id)), "value" + std::to_string(id)); });
  EXPECT_EQ(get(patient, "'--"), "404");
  run("UPDATE items SET value = 'changed'");
  EXPECT_EQ(get(patient, "key1"), "value1");
  redis.send(SIGKILL);
  EXPECT_EQ(get(patient, "key1"), "changed");
  postgres.send(SIGQUIT);
  while (get(patient, "key1") == "changed") continue;
  EXPECT_EQ(get(patient, "key1"), "502");
}

TEST_F(read_through, ends_a_request_at_its_deadline_and_does_not_reuse_the_connection) {
  const example_server hasty = service("500ms");
  run("BEGIN; LOCK TABLE items");
  weft::runtime pool;
  fan_out(pool, 5, [&](int) { EXPECT_EQ(get(hasty, "key1"), "504"); });
  run("COMMIT");
  // On a busy machine it may run out of time again, but it must never give the answer to an earlier query.
  std::string answer;
  while ((answer = get(hasty, "key2")) == "504") continue;
  EXPECT_EQ(answer, "value2");
}

TEST_F(read_through, leaves_no_more_queries_running_on_the_server_than_its_pool_has_connections) {
  const example_server hasty = service("200ms", "4");
  // A transaction sees pg_stat_activity as it first was, so `admin` can't watch.
  const std::unique_ptr<PGconn, void (*)(PGconn*)> watcher(PQconnectdb(postgres.connection_string.c_str()), PQfinish);
  run("BEGIN; LOCK TABLE items");
  weft::runtime pool;
  weft::task_group clients(pool);
  std::atomic<bool> is_over = false;
  for (int i = 0; i < 8; ++i)
    clients.go([&] {
      while (!is_over) EXPECT_EQ(get(hasty, "key1"), "504");
    });

  int most_at_once = 0;
  for (std::set<std::string> backends; backends.size() < 24 && !HasFailure(); std::this_thread::sleep_for(5ms)) {
    PGresult* running = PQexec(watcher.get(), "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'");
    EXPECT_EQ(PQresultStatus(running), PGRES_TUPLES_OK);
    most_at_once = std::max(most_at_once, PQntuples(running));
    for (int row = 0; row < PQntuples(running); ++row) backends.insert(PQgetvalue(running, row, 0));
    PQclear(running);
  }
  is_over = true;
  clients.wait();
  EXPECT_LE(most_at_once, 4);
}

}  // namespace
