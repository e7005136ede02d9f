#include <sqlite3.h>

#include "tests/support/harness.hpp"

namespace {

using database = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;

int execute(const database& on, const char* sql) { return sqlite3_exec(on.get(), sql, nullptr, nullptr, nullptr); }

database open_database(const temporary_folder& folder) {
  sqlite3* opened = nullptr;
  EXPECT_EQ(sqlite3_open((folder.path / "db").c_str(), &opened), SQLITE_OK);
  database made(opened, sqlite3_close);
  sqlite3_busy_timeout(opened, 30'000);
  EXPECT_EQ(execute(made, "pragma synchronous=off; create table if not exists visits(n)"), SQLITE_OK);
  return made;
}

AT_EACH_WORKER_COUNT(sqlite);

TEST_P(sqlite, waits_out_a_transaction_that_a_parked_fiber_has_open) {
  const temporary_folder folder;
  std::vector<database> connections;
  while (connections.size() < 6) connections.push_back(open_database(folder));
  fan_out(*pool, 6, [&](int id) {
    EXPECT_EQ(execute(connections[id], "begin immediate; insert into visits values(1)"), SQLITE_OK);
    usleep(2000);
    EXPECT_EQ(execute(connections[id], "commit"), SQLITE_OK);
  });
}

// Its recursive mutex is held while the callback runs.
TEST_P(sqlite, lets_one_fiber_at_a_time_into_a_shared_connection) {
  const temporary_folder folder;
  const database shared = open_database(folder);
  std::atomic<int> inside = 0;
  auto nap_alone = [](void* count, int, char**, char**) {
    EXPECT_EQ(++*static_cast<std::atomic<int>*>(count), 1);
    usleep(200);
    return --*static_cast<std::atomic<int>*>(count);
  };
  fan_out(*pool, 20,
          [&](int) { EXPECT_EQ(sqlite3_exec(shared.get(), "select 1", nap_alone, &inside, nullptr), SQLITE_OK); });
}

}  // namespace
