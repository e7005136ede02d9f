#include "io/src/lookup.hpp"

#include <netdb.h>

#include <cstring>
#include <memory>
#include <thread>
#include <weft/channel.hpp>

#include "io/src/socket_address.hpp"

namespace weft::detail {
namespace {

using endpoints = std::vector<endpoint>;

class resolver_category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "getaddrinfo"; }
  std::string message(int code) const override { return gai_strerror(code); }
};

result<endpoints> ask_resolver(const address& where) {
  static const auto* const category = new resolver_category;
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  const int failure = getaddrinfo(where.host().c_str(), std::to_string(where.port()).c_str(), &hints, &first);
  if (failure == EAI_SYSTEM) return std::error_code(errno, std::generic_category());
  if (failure != 0) return std::error_code(failure, *category);

  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  endpoints found;
  for (const addrinfo* entry = first; entry; entry = entry->ai_next) {
    socket_address raw;
    std::memcpy(&raw.storage, entry->ai_addr, entry->ai_addrlen);
    found.push_back(raw.to_endpoint());
  }
  return found;
}

}  // namespace

result<endpoints> endpoints_of(const address& where) {
  if (const std::error_code bad_text = where.error()) return bad_text;
  if (where.numeric().kind != endpoint::family::unknown) return endpoints{where.numeric()};

  // The system's resolver blocks its thread and can't be interrupted, so it gets a thread that may be left behind.
  const channel<result<endpoints>> answer(1);
  try {
    std::thread([where, answer] { answer.send(ask_resolver(where)); }).detach();
  } catch (const std::system_error& no_thread) {
    return no_thread.code();
  }
  auto received = answer.recv();
  if (!received) return received.error();
  return *std::move(received);
}

}  // namespace weft::detail
