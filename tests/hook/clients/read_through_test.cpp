// The example of that name, between a real Redis and a real PostgreSQL.
#include <libpq-fe.h>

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

  example_server service(const std::string& timeout) const {
    return example_server(EXAMPLES "/read_through", {"--redis", "127.0.0.1:" + std::to_string(redis.port), "--postgres",
                                                     postgres.connection_string, "--pool", "2", "--timeout", timeout});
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

}  // namespace
