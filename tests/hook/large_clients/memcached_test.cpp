#include <libmemcached/memcached.h>
#include <libmemcached/util.h>

#include "tests/support/harness.hpp"
#include "tests/support/servers/servers.hpp"

namespace {

AT_EACH_WORKER_COUNT(libmemcached);

TEST_P(libmemcached, shares_a_pool_of_two_connections) {
  const memcached_server server;
  const std::string settings = "--SERVER=127.0.0.1:" + std::to_string(server.port) + " --POOL-MIN=2 --POOL-MAX=2";
  memcached_pool_st* connections = memcached_pool(settings.data(), settings.size());
  fan_out(*pool, 200, [&](int id) {
    timespec patience{30, 0};
    memcached_return_t status{};
    memcached_st* connection = memcached_pool_fetch(connections, &patience, &status);
    ASSERT_NE(connection, nullptr);
    const std::string key = std::to_string(id);
    std::uint64_t value = 0;
    EXPECT_EQ(memcached_set(connection, key.data(), key.size(), key.data(), key.size(), 0, 0), MEMCACHED_SUCCESS);
    EXPECT_EQ(memcached_increment(connection, key.data(), key.size(), 1, &value), MEMCACHED_SUCCESS);
    EXPECT_EQ(value, id + 1);
    memcached_pool_release(connections, connection);
  });
  memcached_pool_destroy(connections);
}

}  // namespace
