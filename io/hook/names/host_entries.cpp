// gethostbyname and its variants.
#include <cstring>
#include <string>
#include <vector>

#include "io/hook/base/real_calls.hpp"
#include "io/hook/names/kept_answer.hpp"
#include "io/hook/names/name_service.hpp"

namespace weft::detail {

namespace {

/// The last five arguments of the reentrant calls.
struct host_answer {
  hostent* entry;
  char* buffer;
  std::size_t size;
  hostent** found;
  int* error;
};

std::size_t padding_of(const host_answer& room) noexcept {
  return reinterpret_cast<std::uintptr_t>(room.buffer) % alignof(std::max_align_t);
}

/// The same in memory of its own, which an abandoned look-up can go on using.
class private_answer {
 public:
  /// The buffer is aligned as the caller's is, so that what it holds can be copied.
  explicit private_answer(const host_answer& like)
      : padding_(padding_of(like)), memory_(padding_ + like.size), error_(*like.error) {}

  void fill(const auto& ask) {
    hostent* found = nullptr;
    failure_ = hidden_from_tsan(
        [&] { return ask(&entry_, memory_.data() + padding_, memory_.size() - padding_, &found, &error_); });
    is_found_ = found != nullptr;
  }

  int copy_to(const host_answer& to) const noexcept {
    *to.error = error_;
    if (!is_found_) return failure_;
    const char* start = memory_.data() + padding_;
    std::memcpy(to.buffer, start, to.size);
    auto relocate = [&]<class T>(T*& pointer) {
      const auto offset = reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(start);
      if (offset < to.size) pointer = reinterpret_cast<T*>(to.buffer + offset);
    };
    hostent& entry = *(*to.found = to.entry) = entry_;
    relocate(entry.h_name);
    for (char*** list : {&entry.h_aliases, &entry.h_addr_list}) {
      relocate(*list);
      for (char** item = *list; item && *item; ++item) relocate(*item);
    }
    return failure_;
  }

 private:
  std::size_t padding_;
  std::vector<char> memory_;
  hostent entry_{};
  int error_;
  int failure_ = 0;
  bool is_found_ = false;
};

/// `make_query()` copies the question, and gives it with a function of the five arguments that asks it.
int look_up_host(call_site site, const host_answer& to, auto make_query) try {
  auto [name, query] = make_query();
  if (!may_park(site))
    return block_thread(site, [&, &ask = query] { return ask(to.entry, to.buffer, to.size, to.found, to.error); });
  *to.found = nullptr;
  const auto answer = ask_name_service(site, question_of("host", name, to.size, padding_of(to)),
                                       [ask = std::move(query), room = private_answer(to)]() mutable {
                                         room.fill(ask);
                                         return std::move(room);
                                       });
  return answer ? answer->copy_to(to) : (*to.error = NETDB_INTERNAL, errno);
} catch (const std::bad_alloc&) {
  *to.found = nullptr;
  *to.error = NETDB_INTERNAL;
  return errno = ENOMEM;
}

hostent* keep_host(call_site site, auto make_query) try {
  static constinit fiber_local<kept_answer<hostent>> last_answer;
  int error = 0;
  hostent* found = last_answer->fill([&](auto... room) {
    const int failure = look_up_host(site, {room..., &error}, make_query);
    return error == NETDB_INTERNAL ? failure : 0;
  });
  if (!found) h_errno = error;
  return found;
} catch (const std::bad_alloc&) {
  errno = ENOMEM;
  h_errno = NETDB_INTERNAL;
  return nullptr;
}

auto by_name(const char* name) {
  return [=] {
    auto ask = [copy = std::string(name)](auto... answer) { return real::gethostbyname_r(copy.c_str(), answer...); };
    return std::pair(question_of("name", name), std::move(ask));
  };
}

auto by_name(const char* name, int family) {
  return [=] {
    auto ask = [copy = std::string(name), family](auto... answer) {
      return real::gethostbyname2_r(copy.c_str(), family, answer...);
    };
    return std::pair(question_of("name2", name, family), std::move(ask));
  };
}

auto by_address(const void* ip, socklen_t length, int family) {
  return [=] {
    const std::string copy(static_cast<const char*>(ip), length);
    auto ask = [copy, length, family](auto... answer) {
      return real::gethostbyaddr_r(copy.data(), length, family, answer...);
    };
    return std::pair(question_of("address", copy, family), std::move(ask));
  };
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK int gethostbyname_r(const char* name, hostent* entry, char* buffer, size_t size, hostent** found,
                              int* error) {
  if (!name || !is_hooked()) return real::gethostbyname_r(name, entry, buffer, size, found, error);
  return look_up_host(WEFT_SITE, {entry, buffer, size, found, error}, by_name(name));
}

WEFT_HOOK int gethostbyname2_r(const char* name, int family, hostent* entry, char* buffer, size_t size, hostent** found,
                               int* error) {
  if (!name || !is_hooked()) return real::gethostbyname2_r(name, family, entry, buffer, size, found, error);
  return look_up_host(WEFT_SITE, {entry, buffer, size, found, error}, by_name(name, family));
}

WEFT_HOOK int gethostbyaddr_r(const void* ip, socklen_t length, int family, hostent* entry, char* buffer, size_t size,
                              hostent** found, int* error) {
  if (!ip || !is_hooked()) return real::gethostbyaddr_r(ip, length, family, entry, buffer, size, found, error);
  return look_up_host(WEFT_SITE, {entry, buffer, size, found, error}, by_address(ip, length, family));
}

WEFT_HOOK hostent* gethostbyname(const char* name) {
  return name && is_hooked() ? keep_host(WEFT_SITE, by_name(name)) : real::gethostbyname(name);
}

WEFT_HOOK hostent* gethostbyname2(const char* name, int family) {
  return name && is_hooked() ? keep_host(WEFT_SITE, by_name(name, family)) : real::gethostbyname2(name, family);
}

WEFT_HOOK hostent* gethostbyaddr(const void* ip, socklen_t length, int family) {
  return ip && is_hooked() ? keep_host(WEFT_SITE, by_address(ip, length, family))
                           : real::gethostbyaddr(ip, length, family);
}
