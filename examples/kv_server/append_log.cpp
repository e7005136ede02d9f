#include "append_log.hpp"

#include <sys/file.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <mutex>

append_log::append_log(const std::string& path, const std::function<void(resp::command&)>& replay) : path_(path) {
  auto opened = weft::file::open(path, O_RDWR | O_CREAT);
  if (!opened) throw std::system_error(opened.error(), "can't open " + path);
  file_ = *std::move(opened);
  if (flock(file_.native_handle(), LOCK_EX | LOCK_NB) != 0)
    throw std::runtime_error(path + " is in use by another server");
  read_back(replay);
  // A new file survives a power cut only once its folder has been synced.
  weft::file::open(std::filesystem::absolute(path).parent_path()).value().sync().value();
  writer_ = weft::spawn({.name = "log writer"}, [this] { write_batches(); });
}

void append_log::read_back(const std::function<void(resp::command&)>& replay) {
  const std::uint64_t size = file_.size().value();
  weft::file_stream stream(file_);
  weft::buffered_reader reader(stream, 256 << 10);
  auto admit = [](std::size_t bytes) {
    return bytes > resp::largest_request ? weft::errc::too_long : weft::result<void>();
  };
  for (resp::command next; appended_ < size; appended_ = stream.offset() - reader.buffered().size()) {
    const weft::result<void> read = reader.read_line(resp::longest_line).and_then([&](const std::string& line) {
      return line.starts_with('*') ? resp::read_rest(reader, line, next, admit) : std::errc::bad_message;
    });
    const bool is_cut = read.error() == weft::errc::truncated || read.error() == weft::errc::closed;
    const std::string_view rest = reader.buffered();
    const bool is_ours = appended_ != 0 || !next.empty() || rest.empty() ||
                         (rest.find_first_of("*$") == 0 && rest.find_first_not_of("0123456789\r", 1) == rest.npos);
    if (is_cut && is_ours) {
      std::cerr << "the last command in " << path_ << " is incomplete, and has been cut off\n";
      file_.resize(appended_).value();
      break;
    }
    if (!read) throw std::system_error(read.error(), "can't read " + path_ + " at byte " + std::to_string(appended_));
    replay(next);
  }
  file_.sync_data().value();
  durable_ = appended_;
}

std::uint64_t append_log::append(std::string_view record) {
  const std::lock_guard guard(lock_);
  if (pending_.empty()) has_pending_.notify_one();
  pending_ += record;
  return appended_ += record.size();
}

weft::result<void> append_log::await_durable(std::uint64_t position) {
  if (durable_ >= position) return {};
  std::unique_lock guard(lock_);
  return has_synced_.wait_interruptibly(guard, [&] { return durable_ >= position; });
}

void append_log::write_batches() {
  std::unique_lock guard(lock_);
  for (std::string batch; has_pending_.wait_interruptibly(guard, [this] { return !pending_.empty(); }); batch.clear()) {
    // Clients that are ready now get into this batch.
    guard.unlock();
    weft::this_fiber::yield();
    guard.lock();
    batch.swap(pending_);
    guard.unlock();
    const weft::shield whole;
    // After a failed sync the kernel may have dropped the data, so trying again would prove nothing.
    if (const auto saved = file_.write_at(batch, durable_).and_then([this] { return file_.sync_data(); }); !saved) {
      std::cerr << "kv_server: can't write " << path_ << ": " << saved.error().message() << '\n';
      std::_Exit(1);
    }
    guard.lock();
    durable_ += batch.size();
    has_synced_.notify_all();
  }
}
