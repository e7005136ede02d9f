#include "tests/support/resources.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

namespace {

std::size_t entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), std::filesystem::directory_iterator());
}

}  // namespace

std::size_t open_descriptors() { return entries_in("/proc/self/fd"); }

std::size_t running_threads() { return entries_in("/proc/self/task"); }

long mappings() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator(maps), {}, '\n');
}

long status_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != field + ":";) continue;
  long kib = 0;
  status >> kib;
  return kib << 10;
}

long heap_in_use() {
  const auto heap = mallinfo2();
  return static_cast<long>(heap.uordblks + heap.hblkhd);
}

std::chrono::nanoseconds cpu_time() {
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

scoped_limit::scoped_limit(int resource, rlim_t value) : resource_(resource) {
  getrlimit(resource, &before_);
  const rlimit lowered{value, before_.rlim_max};
  if (setrlimit(resource, &lowered) != 0) throw std::system_error(errno, std::generic_category(), "setrlimit");
}

scoped_limit::~scoped_limit() { setrlimit(resource_, &before_); }

stderr_capture::stderr_capture() : original_(dup(STDERR_FILENO)) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_NONBLOCK) != 0) throw std::system_error(errno, std::generic_category(), "pipe2");
  text_.reserve(4096);  // for a test that runs out of memory
  reader_ = ends[0];
  dup2(ends[1], STDERR_FILENO);
  close(ends[1]);
}

stderr_capture::~stderr_capture() {
  dup2(original_, STDERR_FILENO);
  close(original_);
  close(reader_);
}

const std::string& stderr_capture::text() {
  std::array<char, 4096> piece;
  for (ssize_t size = 0; (size = read(reader_, piece.data(), piece.size())) > 0;) text_.append(piece.data(), size);
  return text_;
}

const std::string& stderr_capture::await(const std::string& wanted) {
  for (pollfd readable{reader_, POLLIN, 0}; text().find(wanted) == std::string::npos;) poll(&readable, 1, -1);
  return text_;
}

temporary_folder::temporary_folder() {
  std::string pattern = std::filesystem::temp_directory_path() / "weft-XXXXXX";
  path = mkdtemp(pattern.data());
}
