// Names no hooked function itself, so nothing but weft's own anchor brings the hooks in. On its one worker, each call
// of the library ends only if it parks. With BY_DLOPEN it loads the library that its argument names.
#include <dlfcn.h>
#include <sys/socket.h>

#include <cstdio>
#include <weft/runtime.hpp>
#include <weft/unix.hpp>

#include "c_library.h"

int main([[maybe_unused]] int argc, [[maybe_unused]] char** argv) {
#ifdef BY_DLOPEN
  void* library = dlopen(argv[1], RTLD_LAZY | RTLD_LOCAL);
  const auto wait_for_bytes = reinterpret_cast<decltype(&::wait_for_bytes)>(dlsym(library, "wait_for_bytes"));
#else
  if (!worked_before_main()) return 1;
#endif
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return 1;
  auto peer = weft::unix_stream::adopt(ends[1]).value();
  weft::runtime({.workers = 1}).run([&] {
    for (int way = 0;; ++way) {
      const auto writer = weft::spawn([&] { static_cast<void>(peer.write_all("x")); });
      if (wait_for_bytes(way, ends[0], 1) != 1) return std::printf("%d calls parked\n", way);
    }
  });
}
