// gethostbyname and its variants.
#include <cstring>
#include <string>
#include <vector>
#include <weft/fiber_local.hpp>

#include "io/hook/name_service.hpp"
#include "io/hook/real_calls.hpp"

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

/// The same in memory of its own, which an abandoned look-up can go on using.
class private_answer {
 public:
  /// The buffer is aligned as the caller's is, so that what it holds can be copied.
  explicit private_answer(const host_answer& like)
      : padding_(reinterpret_cast<std::uintptr_t>(like.buffer) % alignof(std::max_align_t)),
        memory_(padding_ + like.size),
        error_(*like.error) {}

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

/// `make_query()` copies the question, and gives a function of the five arguments that asks it.
int look_up_host(const host_answer& to, auto make_query) {
  *to.found = nullptr;
  try {
    const auto answer = ask_name_service([ask = make_query(), room = private_answer(to)]() mutable {
      room.fill(ask);
      return std::move(room);
    });
    if (answer) return answer->copy_to(to);
  } catch (const std::bad_alloc&) {
    errno = ENOMEM;
  }
  *to.error = NETDB_INTERNAL;
  return errno;
}

struct kept_entry {
  hostent entry{};
  std::vector<char> buffer = std::vector<char>(1024);
};

// libc keeps an answer for each function. Here look-ups overlap, so each fiber has its own.
hostent* keep_answer(auto ask) try {
  static constinit fiber_local<kept_entry> last_entry;
  kept_entry& kept = *last_entry;
  std::vector<std::vector<char>> outgrown;  // the question may point into the last answer
  hostent* found = nullptr;
  int error = 0;
  while (ask(&kept.entry, kept.buffer.data(), kept.buffer.size(), &found, &error) == ERANGE && error == NETDB_INTERNAL)
    outgrown.push_back(std::exchange(kept.buffer, std::vector<char>(2 * kept.buffer.size())));
  if (!found) h_errno = error;
  return found;
} catch (const std::bad_alloc&) {
  errno = ENOMEM;
  h_errno = NETDB_INTERNAL;
  return nullptr;
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK int gethostbyname_r(const char* name, hostent* entry, char* buffer, size_t size, hostent** found,
                              int* error) {
  if (!name || !may_park()) return real::gethostbyname_r(name, entry, buffer, size, found, error);
  return look_up_host({entry, buffer, size, found, error}, [&] {
    return [copy = std::string(name)](auto... answer) { return real::gethostbyname_r(copy.c_str(), answer...); };
  });
}

WEFT_HOOK int gethostbyname2_r(const char* name, int family, hostent* entry, char* buffer, size_t size, hostent** found,
                               int* error) {
  if (!name || !may_park()) return real::gethostbyname2_r(name, family, entry, buffer, size, found, error);
  return look_up_host({entry, buffer, size, found, error}, [&] {
    return [copy = std::string(name), family](auto... answer) {
      return real::gethostbyname2_r(copy.c_str(), family, answer...);
    };
  });
}

WEFT_HOOK int gethostbyaddr_r(const void* ip, socklen_t length, int family, hostent* entry, char* buffer, size_t size,
                              hostent** found, int* error) {
  if (!ip || !may_park()) return real::gethostbyaddr_r(ip, length, family, entry, buffer, size, found, error);
  return look_up_host({entry, buffer, size, found, error}, [&] {
    return [copy = std::string(static_cast<const char*>(ip), length), length, family](auto... answer) {
      return real::gethostbyaddr_r(copy.data(), length, family, answer...);
    };
  });
}

WEFT_HOOK hostent* gethostbyname(const char* name) {
  if (!is_hooked()) return real::gethostbyname(name);
  return keep_answer([&](auto... answer) { return gethostbyname_r(name, answer...); });
}

WEFT_HOOK hostent* gethostbyname2(const char* name, int family) {
  if (!is_hooked()) return real::gethostbyname2(name, family);
  return keep_answer([&](auto... answer) { return gethostbyname2_r(name, family, answer...); });
}

WEFT_HOOK hostent* gethostbyaddr(const void* ip, socklen_t length, int family) {
  if (!is_hooked()) return real::gethostbyaddr(ip, length, family);
  return keep_answer([&](auto... answer) { return gethostbyaddr_r(ip, length, family, answer...); });
}
