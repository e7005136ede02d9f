#include "stand_in.hpp"

#include <dlfcn.h>
#include <netdb.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <sstream>
#include <string>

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

}  // namespace

void await_held_lookups(int count) {
  std::unique_lock guard(place().lock);
  place().changed.wait(guard, [&] { return place().held >= count; });
}

void release_held_lookups() {
  const std::lock_guard guard(place().lock);
  place().released = true;
  place().changed.notify_all();
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints, addrinfo** found) {
  auto* real = reinterpret_cast<decltype(getaddrinfo)*>(dlsym(RTLD_NEXT, "getaddrinfo"));
  const std::string name = host ? host : "";
  if (!host || name == "localhost") return real(host, service, hints, found);
  addrinfo numeric = hints ? *hints : addrinfo{};
  numeric.ai_flags |= AI_NUMERICHOST;
  if (!name.ends_with(".test")) return real(host, service, &numeric, found);

  *found = nullptr;
  addrinfo** end = found;
  std::istringstream labels(name);
  for (std::string label; std::getline(labels, label, '.');) {
    if (label == "held" || label.starts_with("meet")) wait_as_told(label);
    std::ranges::replace(label, '-', '.');
    // glibc frees each entry by itself, so lists may be joined.
    if (real(label.c_str(), service, &numeric, end) == 0)
      while (*end) end = &(*end)->ai_next;
  }
  return *found ? 0 : EAI_NONAME;
}
