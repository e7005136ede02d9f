// What this process holds and uses.
#pragma once

#include <sys/resource.h>

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <string>

std::size_t open_descriptors();
std::size_t running_threads();
long mappings();
/// A line of /proc/self/status that is in kB, such as "VmRSS", in bytes.
long status_bytes(const std::string& field);
long heap_in_use();
std::chrono::nanoseconds cpu_time();

/// Lowers a soft limit for a scope.
class scoped_limit {
 public:
  scoped_limit(int resource, rlim_t value);
  scoped_limit(const scoped_limit&) = delete;
  scoped_limit& operator=(const scoped_limit&) = delete;
  ~scoped_limit();

 private:
  int resource_;
  rlimit before_{};
};

/// A folder that is removed at the end of a scope.
struct temporary_folder {
  temporary_folder();
  temporary_folder(const temporary_folder&) = delete;
  temporary_folder& operator=(const temporary_folder&) = delete;
  ~temporary_folder() { std::filesystem::remove_all(path); }

  std::filesystem::path path;
};

/// Takes what is written to stderr during a scope.
class stderr_capture {
 public:
  stderr_capture();
  stderr_capture(const stderr_capture&) = delete;
  stderr_capture& operator=(const stderr_capture&) = delete;
  ~stderr_capture();

  /// Everything so far.
  const std::string& text();
  /// The same, once it contains `wanted`.
  const std::string& await(const std::string& wanted);

 private:
  int original_;
  int reader_;
  std::string text_;
};
