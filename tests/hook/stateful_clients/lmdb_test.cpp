#include <lmdb.h>

#include "tests/hook/stateful_clients/threads.hpp"

namespace {

/// The status with which a second reader begins, while the first waits in its transaction.
int second_reader(threads kind, unsigned flags) {
  const temporary_folder folder;
  MDB_env* store = nullptr;
  EXPECT_EQ(mdb_env_create(&store), MDB_SUCCESS);
  EXPECT_EQ(mdb_env_open(store, folder.path.c_str(), flags, 0600), MDB_SUCCESS);
  auto read = [&](const pause_function& pause) {
    MDB_txn* reader = nullptr;
    const int status = mdb_txn_begin(store, nullptr, MDB_RDONLY, &reader);
    pause();
    mdb_txn_abort(reader);
    return status;
  };
  const int status = during_pause(
      kind, [&](const pause_function& pause) { EXPECT_EQ(read(pause), MDB_SUCCESS); }, [&] { return read([] {}); });
  mdb_env_close(store);
  return status;
}

TEST(lmdb, has_one_reader_for_each_thread) {
  EXPECT_EQ(second_reader(threads::shared, 0), MDB_BAD_RSLOT);
  EXPECT_EQ(second_reader(threads::own, 0), MDB_SUCCESS);
}

TEST(lmdb, lets_readers_share_a_thread_with_mdb_notls) {
  EXPECT_EQ(second_reader(threads::shared, MDB_NOTLS), MDB_SUCCESS);
}

}  // namespace
