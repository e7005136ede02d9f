// An append-only file with group commit: one fiber writes and syncs all that has gathered during the last sync.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <weft/weft.hpp>

#include "resp.hpp"

class append_log {
 public:
  /// Calls `replay` for each command in the file. One that a crash has left incomplete is cut off.
  append_log(const std::string& path, const std::function<void(resp::command&)>& replay);

  /// Returns the position after it.
  std::uint64_t append(std::string_view record);
  /// Returns once all before `position` is on the disk.
  weft::result<void> await_durable(std::uint64_t position);

 private:
  void read_back(const std::function<void(resp::command&)>& replay);
  void write_batches();

  const std::string path_;
  weft::file file_;
  weft::mutex lock_;
  weft::condition_variable has_pending_, has_synced_;
  std::string pending_;
  std::uint64_t appended_ = 0;
  std::atomic<std::uint64_t> durable_ = 0;
  weft::task<> writer_;
};
