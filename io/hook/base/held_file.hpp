// A thread that blocks in the kernel holds the open file, whatever becomes of its number. A hooked call is many system
// calls, so it holds its file here: whoever is about to release the number first moves the call to a duplicate.
//
// Three races matter:
// - A system call against the release. The call publishes the number that it is about to use, and then checks that it
//   is still current. The releaser changes the number, and then waits until the old one is out of use.
// - A wait against the release. An epoll's registration lasts as long as the file does, so a parked fiber still gets
// its
//   event. poll(2) goes by the number, so a thread in it is woken. Each checks the number once it is sure to hear.
// - A call that begins during the release isn't moved. It is woken afterwards, and finds what a later call would.
#pragma once

#include <sys/types.h>

#include <cstdio>
#include <weft/detail/atomic.hpp>
#include <weft/detail/linked_list.hpp>

#include "runtime/src/poll/descriptor_watch.hpp"

namespace weft::detail {

struct file_bucket;

class held_file final : public moving_number {
 public:
  enum class until : std::uint8_t {
    call_returns,
    /// For a call that is one system call, on any thread. The number stays until that has begun, with no duplicate.
    first_use_blocks,
  };

  explicit held_file(int fd, until how_long = until::call_returns) noexcept;
  held_file(const held_file&) = delete;
  held_file& operator=(const held_file&) = delete;
  ~held_file();

  /// While it lives, the number isn't released, unless the thread sleeps in the kernel. It must not live across a wait.
  class in_use {
   public:
    explicit in_use(held_file& file) noexcept : file_(file), number_(file.begin_use()) {}
    in_use(const in_use&) = delete;
    in_use& operator=(const in_use&) = delete;
    // Release: pairs with the releaser's load, so the system call comes before the close.
    ~in_use() { file_.used_.store(none, release); }

    int get() const noexcept { return number_; }
    operator int() const noexcept { return number_; }

   private:
    held_file& file_;
    const int number_;
  };

  /// For one system call, as in `recv(file.use(), ...)`. It is -1, which gives EBADF, if no duplicate could be made.
  in_use use() noexcept { return in_use(*this); }
  /// The number that the caller passed.
  int given() const noexcept { return given_; }
  int number_for_wait() noexcept { return awaited_ = number_.load(acquire); }
  bool listen(int wakeup_fd) noexcept override;

  list_hook<held_file> hook;

 private:
  friend class number_release;
  friend struct file_bucket;
  static constexpr int none = -1;

  int begin_use() noexcept;
  void under_lock(auto act) noexcept;
  void move_to(int duplicate) noexcept;
  void await_end_of_use(int fd) const noexcept;
  void wake_thread() const noexcept;
  static void close_duplicate(int fd) noexcept;
  static void close_lingering_duplicates() noexcept;

  const int given_;
  const until how_long_;
  const pid_t process_;
  int awaited_ = none;
  atomic<int> number_;
  atomic<int> used_;
  atomic<pid_t> user_{0};  // the thread that has set `used_`, or zero before the first use
  atomic<file_bucket*> home_;
  // The lock of `home_` guards these two.
  int wakeup_fd_ = none;
  bool has_duplicate_ = false;
  held_file* next_lingering_ = nullptr;
};

/// Lives around a call that releases the numbers from `first` to `last`. It keeps `errno`, and may be made in a signal
/// handler or in a child of vfork. With no call under way it costs two loads for each number.
class number_release {
 public:
  number_release(int first, int last) noexcept;
  explicit number_release(int fd) noexcept : number_release(fd, fd) {}
  number_release(const number_release&) = delete;
  number_release& operator=(const number_release&) = delete;
  ~number_release();

  /// For a close that takes the number out of the epolls first.
  void wake_moved_calls() noexcept { wakes_moved_calls_ = true; }

 private:
  void for_each_busy_bucket(auto visit) const noexcept;
  void move_calls(file_bucket& from, int fd) noexcept;
  void note_for_waking(int fd) noexcept;
  int duplicate_of(int fd) const noexcept;

  const int first_, last_;
  int lowest_seen_, highest_seen_ = -1;  // of the numbers that had calls
  bool wakes_moved_calls_ = false;
};

/// -1 if it has none. It keeps `errno`.
int number_of_stream(FILE* stream) noexcept;

}  // namespace weft::detail
