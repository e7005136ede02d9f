#include "io/hook/base/known_libraries.hpp"

#include <array>

#include "io/hook/base/dynamic_loader.hpp"
#include "io/hook/base/openssl_errors.hpp"
#include "runtime/src/api/hook_support.hpp"
#include "runtime/src/base/loaded_libraries.hpp"
#include "runtime/src/base/per_thread.hpp"

namespace weft::detail {

namespace {

struct known_library {
  const char* names;
  treatment needs;
};

constexpr known_library known_libraries[] = {
    {"libgrpc, libgpr, libabsl", treatment::blocking},  // a context and a waiter's record for each thread
    {"libpython3", treatment::blocking},                // an interpreter state for each thread
    {"librocksdb", treatment::blocking},                // a cached view and counters for each thread
    {"libglib-2.0, libgio-2.0", treatment::blocking},   // a thread owns a main context
    {"libjvm, libjava@libnio", treatment::blocking},    // a Java thread for each thread
    {"libnio@libjava", treatment::blocking},            // the JVM's sockets
    {"libnet@libjava", treatment::blocking},            // the JVM's look-ups
    {"libjemalloc, libtcmalloc", treatment::blocking},  // a cache for each thread
    {"libnss", treatment::blocking},                    // glibc calls its modules under a lock
    {"libzmq, libuv", treatment::uninterrupted},        // they abort at an errno that they don't expect
};

treatment look_up_library(const fiber& self, const char* path) noexcept {
  if (names_library("libcrypto", path)) saved_openssl_errors::use_library(path);
  if (names_library(unhooked_libraries(self), path)) return treatment::blocking;
  for (const known_library& each : known_libraries)
    if (names_library(each.names, path)) return each.needs;
  return treatment::ordinary;
}

}  // namespace

struct known_caller {
  std::uintptr_t address;
  std::uint32_t as_of;  // loader_calls()
  treatment needs;
};

// A thread runs the fibers of one runtime only, and so has one setting.
WEFT_PER_THREAD(known_callers, std::array<known_caller, 31>);

treatment treatment_of(const fiber& self, const void* caller) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(caller);
  known_caller& known = known_callers()[address % known_callers().size()];
  if (const std::uint32_t now = loader_calls(); known.address != address || known.as_of != now)
    known = {address, now, look_up_library(self, path_of_library_at(address))};
  return known.needs;
}

}  // namespace weft::detail
