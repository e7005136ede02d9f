#include <arpa/inet.h>

#include <algorithm>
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
  auto answer = ask_name_service(
      site, [name = std::string(host), port = copy_of<std::string>(service), wishes = copy_of<addrinfo>(hints)] {
        addrinfo* first = nullptr;
        const int failure =
            real::getaddrinfo(name.c_str(), port ? port->c_str() : nullptr, wishes ? &*wishes : nullptr, &first);
        return address_list{failure, {failure ? nullptr : first, freeaddrinfo}};
      });
  if (answer && answer->failure == 0) *found = answer->first.release();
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
  const auto answer = ask_name_service(site, [=, names = std::move(room)]() mutable {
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
