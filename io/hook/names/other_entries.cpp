// Users, groups, services and protocols. glibc asks its modules for these under locks of its own, and a module may wait
// for a server. So they go to the blocking pool, where nothing interrupts them.
#include <string>

#include "io/hook/base/on_blocking_pool.hpp"
#include "io/hook/base/real_calls.hpp"
#include "io/hook/names/kept_answer.hpp"
#include "io/hook/names/name_service.hpp"
#include "runtime/src/base/fork_lock.hpp"

namespace weft::detail {

namespace {

[[gnu::constructor]] void protect_answers_from_forks() noexcept { hold_across_forks<spare_answers_lock>(); }

template <class T>
auto copy_of_key(T key) {
  if constexpr (std::is_pointer_v<T>) {
    return key ? std::optional<std::string>(key) : std::nullopt;
  } else {
    return key;
  }
}

const char* as_key(const std::optional<std::string>& copy) { return copy ? copy->c_str() : nullptr; }
auto as_key(std::integral auto key) { return key; }

/// Each `Reentrant` has an answer of its own. The keys are copied, since they may point into that.
template <auto& Reentrant, class Entry>
Entry* keep_entry(call_site site, auto... keys) try {
  static constinit fiber_local<kept_answer<Entry>> last_answer;
  return last_answer->fill([&, ... copies = copy_of_key(keys)](auto... room) {
    return on_blocking_pool(site, pool_kind::lookups, [&] { return Reentrant(as_key(copies)..., room...); });
  });
} catch (const std::bad_alloc&) {
  return errno = ENOMEM, nullptr;
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

// NOLINTBEGIN(bugprone-macro-parentheses): these are types and lists.
#define WEFT_LIST(...) __VA_ARGS__
#define WEFT_ENTRY_HOOKS(Entry, name, parameters, keys)                                                  \
  WEFT_HOOK int name##_r(WEFT_LIST parameters, Entry* entry, char* buffer, size_t size, Entry** found) { \
    return on_blocking_pool(WEFT_SITE, pool_kind::lookups,                                               \
                            [&] { return real::name##_r(WEFT_LIST keys, entry, buffer, size, found); }); \
  }                                                                                                      \
  WEFT_HOOK Entry* name parameters {                                                                     \
    return is_hooked() ? keep_entry<real::name##_r, Entry>(WEFT_SITE, WEFT_LIST keys) : real::name keys; \
  }
#define WEFT_POOLED_HOOK(name, parameters, arguments)                                             \
  WEFT_HOOK int name parameters {                                                                 \
    return on_blocking_pool(WEFT_SITE, pool_kind::lookups, [&] { return real::name arguments; }); \
  }
// These share a cursor or an answer, so they stay on the thread.
#define WEFT_IN_PLACE_HOOK(Result, name, parameters, arguments) \
  WEFT_HOOK Result name parameters {                            \
    return beneath_libc([&] { return real::name arguments; });  \
  }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
WEFT_ENTRY_HOOKS(passwd,   getpwnam,         (const char* name),                       (name))
WEFT_ENTRY_HOOKS(passwd,   getpwuid,         (uid_t id),                               (id))
WEFT_ENTRY_HOOKS(group,    getgrnam,         (const char* name),                       (name))
WEFT_ENTRY_HOOKS(group,    getgrgid,         (gid_t id),                               (id))
WEFT_ENTRY_HOOKS(spwd,     getspnam,         (const char* name),                       (name))
WEFT_ENTRY_HOOKS(servent,  getservbyname,    (const char* name, const char* protocol), (name, protocol))
WEFT_ENTRY_HOOKS(servent,  getservbyport,    (int port, const char* protocol),         (port, protocol))
WEFT_ENTRY_HOOKS(protoent, getprotobyname,   (const char* name),                       (name))
WEFT_ENTRY_HOOKS(protoent, getprotobynumber, (int number),                             (number))

WEFT_POOLED_HOOK(getgrouplist, (const char* user, gid_t own, gid_t* groups, int* count), (user, own, groups, count))
WEFT_POOLED_HOOK(initgroups,   (const char* user, gid_t own),                            (user, own))
WEFT_POOLED_HOOK(getlogin_r,   (char* name, size_t size),                                (name, size))
WEFT_POOLED_HOOK(innetgr,      (const char* set, const char* host, const char* user, const char* domain),
                               (set, host, user, domain))

WEFT_IN_PLACE_HOOK(char*,   getlogin,   (), ())
WEFT_IN_PLACE_HOOK(void,    setpwent,   (), ())
WEFT_IN_PLACE_HOOK(passwd*, getpwent,   (), ())
WEFT_IN_PLACE_HOOK(void,    endpwent,   (), ())
WEFT_IN_PLACE_HOOK(void,    setgrent,   (), ())
WEFT_IN_PLACE_HOOK(group*,  getgrent,   (), ())
WEFT_IN_PLACE_HOOK(void,    endgrent,   (), ())
WEFT_IN_PLACE_HOOK(int,     getpwent_r, (passwd* entry, char* buffer, size_t size, passwd** found), (entry, buffer, size, found))
WEFT_IN_PLACE_HOOK(int,     getgrent_r, (group* entry, char* buffer, size_t size, group** found),   (entry, buffer, size, found))
// clang-format on
