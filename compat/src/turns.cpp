#include "turns.hpp"

#include <cstdio>
#include <cstdlib>
#include <utility>
#include <weft/runtime.hpp>
#include <weft/shield.hpp>
#include <weft/this_fiber.hpp>

#include "tasks.hpp"

namespace weft::libtask {

namespace {

// Other threads have no turn.
constinit thread_local Task* has_turn = nullptr;
Tasklist ready;
std::size_t tasks_outside = 0;
unsigned turns_given = 0;

void give_turn(Task& task) {
  has_turn = &task;
  ++turns_given;
  task.activity = "running";
  if (std::exchange(task.has_started, true)) return task.turn.set();
  go({.stack_size = task.stack_size}, run_task, &task);
}

void await_turn(Task& self) {
  // Nothing cancels a task, but a program in C++ may have set a deadline.
  const shield uninterrupted;
  self.turn.wait().value();
  self.turn.reset();
}

}  // namespace

void fail(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::fputs("libtask: ", stderr);
  std::vfprintf(stderr, format, arguments);
  std::fputs("\n", stderr);
  va_end(arguments);
  std::abort();
}

void append(Tasklist& list, Task& task) noexcept {
  task.next = nullptr;
  (list.first ? list.last->next : list.first) = &task;
  list.last = &task;
}

Task* take_first(Tasklist& list) noexcept { return list.first ? std::exchange(list.first, list.first->next) : nullptr; }

bool is_task() noexcept { return has_turn != nullptr; }

Task& running() {
  if (!has_turn) fail("a call from outside any task: tasks all run on one thread, and start with taskmain");
  return *has_turn;
}

void make_ready(Task& task) noexcept {
  task.activity = "ready";
  append(ready, task);
}

void pass_turn() {
  exit_if_none_is_awaited();
  has_turn = nullptr;
  if (Task* next = take_first(ready)) return give_turn(*next);
  if (tasks_outside == 0) exit_stalled();
}

void suspend(const char* activity) {
  Task& self = running();
  self.activity = activity;
  pass_turn();
  await_turn(self);
}

outside::outside(const char* activity) : self_(running()) {
  self_.activity = activity;
  ++tasks_outside;
  pass_turn();
}

// NOLINTNEXTLINE(bugprone-exception-escape): without memory to start a task, the program can't go on.
outside::~outside() {
  --tasks_outside;
  make_ready(self_);
  if (!has_turn) pass_turn();
  await_turn(self_);
}

}  // namespace weft::libtask

using namespace weft::libtask;

int taskyield() {
  const unsigned before = turns_given;
  // Tasks whose descriptor or time has come join the list first.
  if (tasks_outside > 0) weft::this_fiber::yield();
  make_ready(running());
  suspend("ready");
  return static_cast<int>(turns_given - before - 1);
}

int anyready() { return ready.first != nullptr; }

unsigned taskdelay(unsigned milliseconds) {
  const auto start = weft::clock::now();
  {
    const outside waiting("in taskdelay");
    weft::this_fiber::sleep_until(start + std::chrono::milliseconds(milliseconds));
  }
  return static_cast<unsigned>((weft::clock::now() - start) / std::chrono::milliseconds(1));
}
