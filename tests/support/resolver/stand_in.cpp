#include "stand_in.hpp"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <netdb.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

namespace {

struct meeting_place {
  std::mutex lock;
  std::condition_variable changed;
  int met = 0, held = 0;
  bool released = false;
};

// Never destroyed, because a look-up may be held past the end of main.
meeting_place& place() {
  static auto* const made = new meeting_place;
  return *made;
}

void wait_as_told(const std::string& label) {
  meeting_place& here = place();
  std::unique_lock guard(here.lock);
  ++(label == "held" ? here.held : here.met);
  here.changed.notify_all();
  here.changed.wait(guard, [&] { return label == "held" ? here.released : here.met >= std::stoi(label.substr(4)); });
}

/// The labels of a made-up name, with dots for dashes, after any waits that they ask for.
std::vector<std::string> labels_of(const std::string& name) {
  std::vector<std::string> labels;
  std::istringstream text(name);
  for (std::string label; std::getline(text, label, '.');) {
    if (label == "held" || label.starts_with("meet")) wait_as_told(label);
    std::ranges::replace(label, '-', '.');
    labels.push_back(label);
  }
  return labels;
}

bool is_known_address(const void* ip) {
  const auto* bytes = static_cast<const unsigned char*>(ip);
  if (bytes[1] == 77) wait_as_told("meet" + std::to_string(bytes[2]));
  return static_cast<const in_addr*>(ip)->s_addr == htonl(INADDR_LOOPBACK);
}

int no_such_host(hostent** found, int* error) {
  *found = nullptr;
  *error = HOST_NOT_FOUND;
  return 0;
}

}  // namespace

#define REAL(name) (reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name)))

void await_held_lookups(int count) {
  std::unique_lock guard(place().lock);
  place().changed.wait(guard, [&] { return place().held >= count; });
}

void release_held_lookups() {
  const std::lock_guard guard(place().lock);
  place().released = true;
  place().changed.notify_all();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints, addrinfo** found) {
  auto* real = REAL(getaddrinfo);
  const std::string name = host ? host : "";
  if (!host || name == "localhost") return real(host, service, hints, found);
  addrinfo numeric = hints ? *hints : addrinfo{};
  numeric.ai_flags |= AI_NUMERICHOST;
  if (!name.ends_with(".test")) return real(host, service, &numeric, found);

  *found = nullptr;
  addrinfo** end = found;
  // glibc frees each entry by itself, so lists may be joined.
  for (const std::string& label : labels_of(name))
    if (real(label.c_str(), service, &numeric, end) == 0)
      while (*end) end = &(*end)->ai_next;
  return *found ? 0 : EAI_NONAME;
}

extern "C" int gethostbyname2_r(const char* host, int family, hostent* entry, char* buffer, size_t size,
                                hostent** found, int* error) {
  const std::string name = std::string_view(host).ends_with(".test") ? labels_of(host).front() : host;
  if (name != "localhost" && inet_addr(name.c_str()) == INADDR_NONE) return no_such_host(found, error);
  return REAL(gethostbyname2_r)(name.c_str(), family, entry, buffer, size, found, error);
}

extern "C" int gethostbyname_r(const char* host, hostent* entry, char* buffer, size_t size, hostent** found,
                               int* error) {
  return gethostbyname2_r(host, AF_INET, entry, buffer, size, found, error);
}

extern "C" int gethostbyaddr_r(const void* ip, socklen_t length, int family, hostent* entry, char* buffer, size_t size,
                               hostent** found, int* error) {
  if (family != AF_INET || !is_known_address(ip)) return no_such_host(found, error);
  return REAL(gethostbyaddr_r)(ip, length, family, entry, buffer, size, found, error);
}

extern "C" int getnameinfo(const sockaddr* peer, socklen_t size, char* host, socklen_t host_room, char* service,
                           socklen_t service_room, int flags) {
  if (peer->sa_family != AF_INET || !is_known_address(&reinterpret_cast<const sockaddr_in*>(peer)->sin_addr))
    flags |= NI_NUMERICHOST;
  return REAL(getnameinfo)(peer, size, host, host_room, service, service_room, flags);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
