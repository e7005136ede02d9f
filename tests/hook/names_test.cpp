#include <arpa/inet.h>
#include <netdb.h>

#include "tests/hook/scripts.hpp"
#include "tests/support/resolver/stand_in.hpp"

namespace {

using hooked_names = scripted;

std::string text_of(const void* ip) {
  char text[INET_ADDRSTRLEN];
  return inet_ntop(AF_INET, ip, text, sizeof text);
}

std::string shown(const hostent* entry) {
  return entry ? std::string(entry->h_name) + "=" + text_of(entry->h_addr_list[0]) : "h" + std::to_string(h_errno);
}

std::string address_of(const std::string& name) {
  const addrinfo hints{0, AF_INET, SOCK_STREAM, 0, 0, nullptr, nullptr, nullptr};
  addrinfo* found = nullptr;
  if (const int failure = getaddrinfo(name.c_str(), "80", &hints, &found)) return std::to_string(failure);
  const sockaddr_in first = *reinterpret_cast<sockaddr_in*>(found->ai_addr);
  freeaddrinfo(found);
  return text_of(&first.sin_addr) + ":" + std::to_string(ntohs(first.sin_port));
}

sockaddr_in peer_at(const char* ip) { return {AF_INET, htons(81), {inet_addr(ip)}, {}}; }

std::string name_of(const char* ip, socklen_t room = NI_MAXHOST) {
  const sockaddr_in peer = peer_at(ip);
  char host[NI_MAXHOST], service[NI_MAXSERV];
  const int failure = getnameinfo(reinterpret_cast<const sockaddr*>(&peer), sizeof peer, host, room, service,
                                  sizeof service, NI_NUMERICSERV);
  return failure ? std::to_string(failure) : std::string(host) + ":" + service;
}

TEST_F(hooked_names, give_libcs_answers_and_errors) {
  expect_both("127.0.0.1:80 127.0.0.9:80 -2 localhost:81 -12 localhost=127.0.0.1 localhost=127.0.0.1 ERANGE",
              [](scene& s) {
                for (const char* name : {"localhost", "127.0.0.9", "unknown.test"}) s.say(address_of(name));
                s.say(name_of("127.0.0.1"));
                s.say(name_of("127.0.0.1", 2));
                hostent entry{}, *found = nullptr;
                int error = 0;
                std::array<char, 1024> room{};
                gethostbyname_r("localhost", &entry, room.data() + 1, room.size() - 1, &found, &error);
                s.say(shown(found));
                const in_addr loopback = peer_at("127.0.0.1").sin_addr;
                gethostbyaddr_r(&loopback, 4, AF_INET, &entry, room.data(), room.size(), &found, &error);
                s.say(shown(found));
                s.say(strerrorname_np(gethostbyname2_r("localhost", AF_INET, &entry, room.data(), 8, &found, &error)));
              });
}

TEST_F(hooked_names, overlap_on_one_worker_and_each_fiber_keeps_its_own_answer) {
  fan_out(*pool, 8, [](int id) {
    const std::string ip = "127.0.0." + std::to_string(id + 1), name = "127-0-0-" + std::to_string(id + 1);
    const std::string own_peer = "127.77.24." + std::to_string(id + 1);
    const in_addr all_meet = peer_at(("127.77.40." + std::to_string(id + 1)).c_str()).sin_addr;
    EXPECT_EQ(address_of(name + ".meet8.test"), ip + ":80");
    const hostent* kept = gethostbyname((name + ".meet16.test").c_str());
    EXPECT_EQ(name_of(own_peer.c_str()), own_peer + ":81");
    EXPECT_EQ(shown(gethostbyname2((name + ".meet32.test").c_str(), AF_INET)), ip + "=" + ip);
    EXPECT_EQ(shown(gethostbyaddr(&all_meet, 4, AF_INET)), "h" + std::to_string(HOST_NOT_FOUND));
    EXPECT_STREQ(gethostbyname2((name + "0.test").c_str(), AF_INET)->h_name, (ip + "0").c_str());
    EXPECT_EQ(shown(kept), ip + "=" + ip);
  });
  EXPECT_EQ(pool->stats().blocking.finished, 48);
}

TEST_F(hooked_names, that_are_alike_share_a_look_up_and_each_fiber_frees_its_own_list) {
  auto look_up = [] { return address_of("127-0-0-1.held.test"); };
  std::array tasks{spawn_parked(*pool, look_up), spawn_parked(*pool, look_up)};
  release_held_lookups();
  for (auto& each : tasks) EXPECT_EQ(each.get(), "127.0.0.1:80");
  EXPECT_EQ(pool->stats().blocking.finished, 1);
}

TEST_F(hooked_names, are_abandoned_at_an_interrupt) {
  auto modern = pool->spawn([] { return address_of("127-0-0-1.held.test"); });
  auto old = pool->spawn([] { return gethostbyname("127-0-0-1.held.test") ? 0 : h_errno * errno; });
  await_held_lookups(2);
  modern.cancel(), old.cancel();
  EXPECT_EQ(modern.get(), std::to_string(EAI_SYSTEM));
  EXPECT_EQ(old.get(), NETDB_INTERNAL * ECANCELED);
  release_held_lookups();
  spin_until([&] { return pool->stats().blocking.busy == 0; });
}

}  // namespace
