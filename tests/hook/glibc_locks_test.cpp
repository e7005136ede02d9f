// Nothing parks beneath glibc's own locks.
#include <dlfcn.h>
#include <grp.h>
#include <netdb.h>
#include <nss.h>
#include <pwd.h>

#include <set>
#include <sstream>

#include "tests/hook/programs/c_library.h"
#include "tests/hook/scripts.hpp"

namespace {

using beneath_glibc = scripted;

TEST_F(beneath_glibc, a_custom_stream_gets_every_line_once) {
  std::string written;
  auto write_slowly = [](void* to, const char* text, std::size_t size) {
    usleep(1);
    return static_cast<std::string*>(to)->append(text, size), static_cast<ssize_t>(size);
  };
  FILE* stream = fopencookie(&written, "w", {nullptr, write_slowly, nullptr, nullptr});
  setvbuf(stream, nullptr, _IOLBF, 0);
  fan_out(*pool, 4, [&](int id) {
    for (int line = 0; line < 20; ++line) std::fprintf(stream, "%d-%d\n", id, line), usleep(1);
  });
  std::fclose(stream);
  std::istringstream text(written);
  const std::vector<std::string> lines(std::istream_iterator<std::string>(text), {});
  EXPECT_EQ(lines.size(), 80);
  EXPECT_EQ(std::set(lines.begin(), lines.end()).size(), 80);
  EXPECT_EQ(pool->stats().blocked_calls, 80);
}

TEST_F(beneath_glibc, a_custom_stream_still_reads_seeks_and_closes) {
  expect_both("120 0 5 closed", [](scene& s) {
    const cookie_io_functions_t functions{[](void*, char* to, std::size_t) { return *to = 'x', ssize_t{1}; }, nullptr,
                                          [](void*, off64_t* position, int) { return *position = 5, 0; },
                                          [](void* own) { return static_cast<scene*>(own)->say("closed"), 0; }};
    FILE* stream = fopencookie(&s, "r", functions);
    s.note(std::fgetc(stream)), s.note(std::fseek(stream, 1, SEEK_SET)), s.note(std::ftell(stream));
    std::fclose(stream);
  });
}

TEST_F(beneath_glibc, a_read_under_flockfile_waits_on_the_thread_and_gives_what_it_would_have) {
  scene s;
  const auto link = s.tcp_pair();
  auto reader = pool->spawn([&] {
    EXPECT_EQ(ftrylockfile(stdin), 0);
    const ssize_t count = recv(link[0], s.buffer, 4, MSG_WAITALL);
    return funlockfile(stdin), count;
  });
  spin_until([&] { return pool->stats().blocked_calls > 0; });
  for (const char* piece : {"ab", "cd"}) put(link[1], piece);
  EXPECT_EQ(reader.get(), 4);
  EXPECT_EQ(pool->stats().blocked_calls, 1);
}

TEST(a_weft_wait_under_flockfile, is_misuse_only_if_it_parks_a_fiber) {
  auto sleep_locked = [&](auto span) { flockfile(stdin), this_fiber::sleep_for(span), funlockfile(stdin); };
  sleep_locked(1ms);
  weft::runtime().run(sleep_locked, 0ms);
  EXPECT_DEATH(weft::runtime().spawn({.name = "careless"}, sleep_locked, 1h).get(), "careless.*a wait under flockfile");
}

TEST_F(beneath_glibc, users_and_groups_are_looked_up_on_the_pool_and_each_fiber_keeps_its_answers) {
  __nss_configure_lookup("passwd", "slow"), __nss_configure_lookup("group", "slow");
  std::array<const passwd*, 8> kept{};
  weft::wait_group all_have_one(kept.size());
  fan_out(*pool, kept.size(), [&](int id) {
    const std::string name = std::to_string(id);
    const passwd* user = getpwnam(name.c_str());
    const group* team = getgrnam(user->pw_name);
    all_have_one.done(), all_have_one.wait();
    EXPECT_EQ(user->pw_name + std::string(team->gr_name), name + name);
    kept.at(id) = getpwnam(user->pw_name);
  });
  for (std::size_t id = 0; id < kept.size(); ++id) EXPECT_EQ(kept[id]->pw_uid, id) << "after its fiber has ended";
  EXPECT_EQ(pool->stats().blocking.finished, 5 * kept.size()) << "the first of each kind is repeated with more room";
}

TEST_F(beneath_glibc, look_ups_give_libcs_answers_and_errors) {
  expect_both("root root none ERANGE 0 root root 1 none none", [](scene& s) {
    auto name_of = [](const auto* entry, auto field) { return entry ? entry->*field : "none"; };
    s.say(name_of(getpwuid(0), &passwd::pw_name));
    s.say(name_of(getgrgid(0), &group::gr_name));
    s.say(name_of(getpwnam("no such user"), &passwd::pw_name));
    passwd entry{}, *found = nullptr;
    std::array<char, 1024> room{};
    s.note_status(getpwnam_r("root", &entry, room.data(), 2, &found));
    s.say(std::to_string(getpwnam_r("root", &entry, room.data(), room.size(), &found)));
    s.say(name_of(found, &passwd::pw_name));
    setgrent(), s.say(name_of(getgrent(), &group::gr_name)), endgrent();
    std::array<gid_t, 64> groups{};
    int count = groups.size();
    s.say(std::to_string(getgrouplist("no such user", 7, groups.data(), &count)));
    s.say(name_of(getservbyname("no such service", nullptr), &servent::s_name));
    s.say(name_of(getprotobynumber(-7), &protoent::p_name));
  });
}

TEST_F(beneath_glibc, a_listing_of_users_keeps_the_thread) {
  __nss_configure_lookup("passwd", "slow");
  EXPECT_FALSE(pool->run([] { return switches_in([] { EXPECT_STREQ(getpwent()->pw_name, "1"); }); }));
}

TEST_F(beneath_glibc, a_librarys_constructor_and_destructor_keep_the_thread) {
  scene s;
  const auto link = s.tcp_pair();
  set_answering_server(link[0]);
  auto loader = pool->spawn([] {
    void* plugin = nullptr;
    EXPECT_FALSE(switches_in([&] { plugin = dlopen(PLUGIN, RTLD_NOW); }));
    EXPECT_TRUE(switches_in(ask_server));
    EXPECT_FALSE(switches_in([&] { EXPECT_EQ(dlclose(plugin), 0); }));
    EXPECT_TRUE(switches_in(ask_server));
  });
  for (const unsigned in_poll : {1U, 3U}) {
    spin_until([&] { return pool->stats().blocked_calls >= in_poll; });
    put(link[1], "x");
  }
  loader.get();
  set_answering_server(-1);
  EXPECT_EQ(pool->stats().blocked_calls, 4) << "a poll and a sleep in each";
}

#ifndef WEFT_SANITIZED  // which itself stands between dlopen and its caller
TEST(hooked_dlopen, searches_the_path_of_the_library_that_calls_it) {
  EXPECT_EQ(dlopen("libplugin.so", RTLD_NOW), nullptr);
  EXPECT_NE(load_plugin("libplugin.so"), nullptr);
}
#endif

}  // namespace
