#include "tasks.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <weft/this_fiber.hpp>

#include "turns.hpp"

namespace weft::libtask {

namespace {

// Only the tasks' thread writes these. It takes the lock for what list_tasks() reads.
std::mutex listing_lock;
// Never destroyed, because the program's exit handlers run on a task.
std::map<unsigned, Task>& tasks() {
  static auto* const all = new std::map<unsigned, Task>;
  return *all;
}
unsigned last_id = 0;
std::size_t awaited_tasks = 0;
int exit_status = 0;

void set_text(std::string& text, const char* format, va_list arguments) {
  char* formatted = nullptr;
  if (vasprintf(&formatted, format, arguments) < 0) return;
  const std::unique_ptr<char, void (*)(void*)> owner(formatted, std::free);
  const std::lock_guard guard(listing_lock);
  text = formatted;
}

std::string on_one_line(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return text;
}

}  // namespace

void run_task(Task* task) {
  // The program's frames are C, so taskexit leaves them by longjmp.
  if (setjmp(task->base) == 0) {
    task->body(task->argument);
    exit_status = 0;
  }
  if (!task->is_system) --awaited_tasks;
  exit_if_none_is_awaited();
  {
    const std::lock_guard guard(listing_lock);
    tasks().erase(task->id);
  }
  pass_turn();
}

void exit_if_none_is_awaited() {
  if (awaited_tasks == 0) taskexitall(exit_status);
}

void exit_stalled() {
  std::fprintf(stderr, "libtask: no task can run, and %zu task%s stalled\n", awaited_tasks,
               awaited_tasks == 1 ? " is" : "s are");
  list_tasks();
  taskexitall(1);
}

void list_tasks() {
  std::string listing = "task list:\n";
  std::unique_lock guard(listing_lock);
  for (const auto& [id, task] : tasks())
    listing += on_one_line(std::to_string(id) + (task.is_system ? "s " : "  ") + task.name + "  " + task.state + " (" +
                           task.activity.load() + ")") += '\n';
  guard.unlock();
  std::fputs(listing.c_str(), stderr);
}

}  // namespace weft::libtask

using namespace weft::libtask;

int taskcreate(void (*body)(void*), void* argument, unsigned stack_bytes) {
  constexpr std::size_t largest_stack = (1 << 30) - stack_headroom;
  if (stack_bytes > largest_stack) fail("taskcreate: a stack of %u bytes is more than %zu", stack_bytes, largest_stack);
  const std::lock_guard guard(listing_lock);
  // The ids of a long run wrap round.
  do {
    last_id = last_id % INT32_MAX + 1;
  } while (tasks().contains(last_id));
  Task& task = tasks()[last_id];
  task.id = last_id;
  task.body = body;
  task.argument = argument;
  task.stack_size = stack_bytes + stack_headroom;
  ++awaited_tasks;
  make_ready(task);
  return static_cast<int>(task.id);
}

void taskexit(int status) {
  exit_status = status;
  std::longjmp(running().base, 1);
}

void taskexitall(int status) { std::exit(status); }  // NOLINT(concurrency-mt-unsafe): there is one thread of tasks.

void tasksystem() {
  Task& self = running();
  const std::lock_guard guard(listing_lock);
  if (!std::exchange(self.is_system, true)) --awaited_tasks;
}

unsigned taskid() { return running().id; }

void** taskdata() { return &running().data; }

void needstack(int bytes) {
  const std::size_t left = weft::this_fiber::stack_left();
  if (bytes > 0 && left < static_cast<std::size_t>(bytes))
    fail("stack overflow in task %u: it needs %d bytes, and %zu are left", taskid(), bytes, left);
}

void taskname(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  set_text(running().name, format, arguments);
  va_end(arguments);
  weft::this_fiber::set_name(running().name);
}

void taskstate(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  set_text(running().state, format, arguments);
  va_end(arguments);
}

char* taskgetname() { return running().name.data(); }

char* taskgetstate() { return running().state.data(); }
