// Whose turn it is. Each task is a fiber of a runtime with one worker, but weft's order of fibers is not libtask's. So
// only the task that has the turn runs the program's code, and it hands the turn to the head of a list of its own.
//
// A task that waits for a descriptor or a time steps outside: it gives up the turn, makes an ordinary weft wait, and
// then joins the list.
#pragma once

#include <task.h>

#include <atomic>
#include <csetjmp>
#include <string>
#include <weft/event.hpp>

struct Task {
  unsigned id = 0;
  void (*body)(void*) = nullptr;
  void* argument = nullptr;
  std::size_t stack_size = 0;
  void* data = nullptr;
  bool has_started = false;
  bool is_system = false;
  bool wants_to_write = false;  // while it waits for an RWLock
  std::jmp_buf base{};

  Task* next = nullptr;  // in the one Tasklist that it is in
  weft::event turn;

  // For the listing, which another thread makes.
  std::string name, state;
  std::atomic<const char*> activity{"ready"};
};

namespace weft::libtask {

/// Says what the program did wrong, and aborts.
[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char* format, ...);

void append(Tasklist& list, Task& task) noexcept;
Task* take_first(Tasklist& list) noexcept;

/// Aborts unless the caller is a task.
Task& running();
/// Whether the caller is one.
bool is_task() noexcept;

void make_ready(Task& task) noexcept;
/// For a task that has been put where something will make it ready.
void suspend(const char* activity);
/// For a task that has ended, and to start the first.
void pass_turn();

/// While it lives the other tasks run, and this one must touch nothing of theirs.
class outside {
 public:
  explicit outside(const char* activity);
  outside(const outside&) = delete;
  outside& operator=(const outside&) = delete;
  ~outside();

 private:
  Task& self_;
};

}  // namespace weft::libtask
