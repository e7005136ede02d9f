#include <arpa/inet.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>

#include "io/hook/base/real_calls.hpp"
#include "io/hook/names/name_service.hpp"

namespace weft::detail {

namespace {

bool needs_resolver(const char* host, const addrinfo* hints) noexcept {
  in6_addr parsed;
  return host && !(hints && hints->ai_flags & AI_NUMERICHOST) && inet_pton(AF_INET, host, &parsed) != 1 &&
         inet_pton(AF_INET6, host, &parsed) != 1;
}

template <class Copy, class T>
std::optional<Copy> copy_of(const T* original) {
  if (!original) return std::nullopt;
  if constexpr (std::is_same_v<Copy, T>) {
    return *original;
  } else {
    return original;
  }
}

struct address_list {
  int failure;
  std::unique_ptr<addrinfo, void (*)(addrinfo*)> first;
};

// Each caller frees its own list. glibc's freeaddrinfo frees each entry, which has its address behind it, and its name.
addrinfo* copy_for_freeaddrinfo(const addrinfo* original) {
  std::unique_ptr<addrinfo, void (*)(addrinfo*)> first(nullptr, freeaddrinfo);
  for (addrinfo* last = nullptr; original; original = original->ai_next) {
    auto* entry = static_cast<addrinfo*>(std::malloc(sizeof(addrinfo) + original->ai_addrlen));
    if (!entry) throw std::bad_alloc();
    *entry = *original;
    entry->ai_next = nullptr;
    entry->ai_addr = static_cast<sockaddr*>(std::memcpy(entry + 1, original->ai_addr, original->ai_addrlen));
    entry->ai_canonname = original->ai_canonname ? strdup(original->ai_canonname) : nullptr;
    last ? void(last->ai_next = entry) : first.reset(entry);
    last = entry;
    if (original->ai_canonname && !entry->ai_canonname) throw std::bad_alloc();
  }
  return first.release();
}

struct host_and_service {
  int failure;
  std::string host, service;
};

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK int getaddrinfo(const char* host, const char* service, const addrinfo* hints, addrinfo** found) try {
  const call_site site = WEFT_SITE;
  auto libcs_own = [&] { return real::getaddrinfo(host, service, hints, found); };
  if (!needs_resolver(host, hints)) return beneath_libc(libcs_own);
  if (!is_hooked() || !may_park(site)) return block_thread(site, libcs_own);
  const addrinfo given = hints ? *hints : addrinfo{};
  const std::string question =
      question_of("addresses", std::string(host) + '\0' + (service ? service : ""), !service, !hints, given.ai_flags,
                  given.ai_family, given.ai_socktype, given.ai_protocol);
  const auto answer = ask_name_service(
      site, question,
      [name = std::string(host), port = copy_of<std::string>(service), wishes = copy_of<addrinfo>(hints)] {
        addrinfo* first = nullptr;
        const int failure =
            real::getaddrinfo(name.c_str(), port ? port->c_str() : nullptr, wishes ? &*wishes : nullptr, &first);
        return address_list{failure, {failure ? nullptr : first, freeaddrinfo}};
      });
  if (answer && answer->failure == 0) *found = copy_for_freeaddrinfo(answer->first.get());
  return answer ? answer->failure : EAI_SYSTEM;
} catch (const std::bad_alloc&) {
  return EAI_MEMORY;
}

WEFT_HOOK int getnameinfo(const sockaddr* peer, socklen_t size, char* host, socklen_t host_room, char* service,
                          socklen_t service_room, int flags) try {
  sockaddr_storage copy{};
  const call_site site = WEFT_SITE;
  auto libcs_own = [&] { return real::getnameinfo(peer, size, host, host_room, service, service_room, flags); };
  if (!peer || size > sizeof copy || !host || host_room == 0 || flags & NI_NUMERICHOST) return beneath_libc(libcs_own);
  if (!is_hooked() || !may_park(site)) return block_thread(site, libcs_own);
  std::memcpy(&copy, peer, size);
  if (!service) service_room = 0;
  host_and_service room{0, std::string(host_room, '\0'), std::string(service_room, '\0')};
  const auto answer = ask_name_service(
      site, question_of("names", {reinterpret_cast<const char*>(&copy), size}, host_room, service_room, flags),
      [=, names = std::move(room)]() mutable {
        names.failure = real::getnameinfo(reinterpret_cast<const sockaddr*>(&copy), size, names.host.data(), host_room,
                                          names.service.data(), service_room, flags);
        return std::move(names);
      });
  if (!answer || answer->failure != 0) return answer ? answer->failure : EAI_SYSTEM;
  std::copy_n(answer->host.c_str(), std::strlen(answer->host.c_str()) + 1, host);
  if (service_room > 0) std::copy_n(answer->service.c_str(), std::strlen(answer->service.c_str()) + 1, service);
  return 0;
} catch (const std::bad_alloc&) {
  return EAI_MEMORY;
}
