#include <gio/gio.h>
#include <sys/socket.h>

#include "tests/hook/stateful_clients/threads.hpp"

namespace {

/// Runs `body` with a new context as the thread's default.
void with_default_context(const std::function<void(GMainContext*)>& body) {
  GMainContext* context = g_main_context_new();
  g_main_context_push_thread_default(context);
  body(context);
  EXPECT_EQ(g_main_context_get_thread_default(), context);
  g_main_context_pop_thread_default(context);
  g_main_context_unref(context);
}

TEST(glib, keeps_the_thread_while_it_sleeps) {
  expect_to_keep_the_thread(20, [](int) { g_usleep(2000); });
}

TEST(glib, keeps_the_thread_while_a_main_loop_waits) {
  expect_to_keep_the_thread(20, [](int) {
    with_default_context([](GMainContext* context) {
      GMainLoop* loop = g_main_loop_new(context, FALSE);
      GSource* timer = g_timeout_source_new(5);
      auto quit = [](void* running) { return g_main_loop_quit(static_cast<GMainLoop*>(running)), G_SOURCE_REMOVE; };
      g_source_set_callback(timer, quit, loop, nullptr);
      g_source_attach(timer, context);
      g_main_loop_run(loop);
      g_source_unref(timer), g_main_loop_unref(loop);
    });
  });
}

TEST(glib, lets_fibers_on_the_workers_sleep_under_its_locks) {
  GMutex lock{};
  GCond is_free{};
  bool is_taken = false;
  int turns = 0;
  // GoogleTest has thread-locals, so weft can't tell by itself that the program's calls may move.
  weft::runtime pool({.workers = 2, .movable_libraries = "program"});
  fan_out(pool, 50, [&](int) {
    g_mutex_lock(&lock);
    const int before = turns;
    usleep(5000);
    turns = before + 1;
    g_mutex_unlock(&lock);
  });
  fan_out(pool, 50, [&](int) {
    g_mutex_lock(&lock);
    while (is_taken) g_cond_wait(&is_free, &lock);
    is_taken = true;
    g_mutex_unlock(&lock);
    const int before = turns;
    usleep(5000);
    turns = before + 1;
    g_mutex_lock(&lock);
    is_taken = false;
    g_cond_signal(&is_free);
    g_mutex_unlock(&lock);
  });
  EXPECT_EQ(turns, 100);
}

TEST(gio, keeps_the_thread_while_a_socket_waits) {
  expect_to_keep_the_thread(20, [](int) {
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    GSocket* silent = g_socket_new_from_fd(ends[0], nullptr);
    GError* error = nullptr;
    EXPECT_FALSE(g_socket_condition_timed_wait(silent, G_IO_IN, 5000, nullptr, &error));
    EXPECT_TRUE(g_error_matches(error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT));
    g_clear_error(&error), g_object_unref(silent), close(ends[1]);
  });
}

TEST(gio, shows_a_default_context_to_other_fibers_unless_each_has_its_own_thread) {
  auto push = [](const pause_function& pause) { with_default_context([&](GMainContext*) { pause(); }); };
  auto has_default = [] { return g_main_context_get_thread_default() != nullptr; };
  EXPECT_TRUE(during_pause(threads::shared, push, has_default));
  EXPECT_FALSE(during_pause(threads::own, push, has_default));
}

TEST(gio, completes_each_operation_on_the_fiber_that_began_it_if_that_has_its_own_thread) {
  on_own_threads(20, [](int) {
    with_default_context([](GMainContext* context) {
      usleep(2000);
      std::uint64_t completed_on = 0;
      auto note = [](GObject*, GAsyncResult*, void* id) { *static_cast<std::uint64_t*>(id) = this_fiber::id(); };
      GTask* task = g_task_new(nullptr, nullptr, note, &completed_on);
      g_task_run_in_thread(task, [](GTask* self, void*, void*, GCancellable*) { g_task_return_boolean(self, TRUE); });
      g_object_unref(task);
      while (completed_on == 0) g_main_context_iteration(context, TRUE);
      EXPECT_EQ(completed_on, this_fiber::id());
    });
  });
}

}  // namespace
