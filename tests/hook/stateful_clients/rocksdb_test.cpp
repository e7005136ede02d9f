#include <rocksdb/c.h>

#include "tests/hook/stateful_clients/threads.hpp"

namespace {

struct rocksdb : testing::Test {
  rocksdb() {
    rocksdb_options_set_create_if_missing(options, 1);
    store = rocksdb_open(options, folder.path.c_str(), &open_error);
  }
  void SetUp() override { ASSERT_STREQ(open_error, nullptr); }
  ~rocksdb() override {
    if (store) rocksdb_close(store);
    rocksdb_readoptions_destroy(reading), rocksdb_writeoptions_destroy(writing), rocksdb_options_destroy(options);
  }

  void put(const std::string& key) const {
    char* error = nullptr;
    rocksdb_put(store, writing, key.data(), key.size(), key.data(), key.size(), &error);
    EXPECT_STREQ(error, nullptr);
  }

  void expect_stored(const std::string& key) const {
    char* error = nullptr;
    std::size_t size = 0;
    char* value = rocksdb_get(store, reading, key.data(), key.size(), &size, &error);
    EXPECT_EQ(std::string_view(value, size), key);
    rocksdb_free(value);
  }

  const temporary_folder folder;
  rocksdb_options_t* options = rocksdb_options_create();
  rocksdb_writeoptions_t* writing = rocksdb_writeoptions_create();
  rocksdb_readoptions_t* reading = rocksdb_readoptions_create();
  char* open_error = nullptr;
  rocksdb_t* store = nullptr;
};

TEST_F(rocksdb, keeps_the_thread_while_it_waits_for_a_flush_or_for_another_writer) {
  rocksdb_writeoptions_set_sync(writing, 1);
  rocksdb_flushoptions_t* until_done = rocksdb_flushoptions_create();
  rocksdb_flushoptions_set_wait(until_done, 1);
  expect_to_keep_the_thread(100, [&](int id) {
    put(std::to_string(id));
    char* error = nullptr;
    if (id % 10 == 0) rocksdb_flush(store, until_done, &error);
    EXPECT_STREQ(error, nullptr);
    expect_stored(std::to_string(id));
  });
  rocksdb_flushoptions_destroy(until_done);
}

TEST_F(rocksdb, serves_fibers_that_have_their_own_threads) {
  on_own_threads(20, [&](int id) { put(std::to_string(id)), usleep(1000), expect_stored(std::to_string(id)); });
}

}  // namespace
