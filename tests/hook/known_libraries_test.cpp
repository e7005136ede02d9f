// Which files the built-in list takes for the libraries that it names.
#include <dlfcn.h>

#include <fstream>

#include "tests/hook/programs/c_library.h"
#include "tests/hook/scripts.hpp"

namespace {

/// Whether the calls of a copy of c_library park, if it has that name and such a neighbour in its folder.
bool parks_under_name(const char* name, const char* neighbour = "none") {
  const temporary_folder folder;
  Dl_info original{};
  EXPECT_TRUE(dladdr(dlsym(RTLD_NEXT, "ask_server"), &original));
  std::filesystem::copy_file(original.dli_fname, folder.path / name);
  std::ofstream(folder.path / neighbour).close();
  void* copy = dlopen((folder.path / name).c_str(), RTLD_NOW);
  auto* ask = reinterpret_cast<decltype(&ask_server)>(dlsym(copy, "ask_server"));
  const bool parked = weft::runtime({.workers = 1, .spare_workers = 0}).run([&] { return switches_in(ask); });
  dlclose(copy);
  return parked;
}

TEST(known_libraries, include_rocksdb_glib_and_the_parts_of_a_jvm) {
  for (const char* name : {"librocksdb.so.7.8", "libglib-2.0.so.0", "libgio-2.0.so.0", "libjvm.so"})
    EXPECT_FALSE(parks_under_name(name)) << name;
  EXPECT_FALSE(parks_under_name("libjava.so", "libnio.so"));
  EXPECT_FALSE(parks_under_name("libnio.so", "libjava.so"));
  EXPECT_FALSE(parks_under_name("libnet.so", "libjava.so"));
}

TEST(known_libraries, leave_out_unrelated_ones_with_similar_names) {
  for (const char* name : {"libnet.so", "libnet.so.1", "libnio.so", "libjava.so", "libgio-qt.so.0", "libglib_tools.so"})
    EXPECT_TRUE(parks_under_name(name)) << name;
  EXPECT_TRUE(parks_under_name("libnet_utils.so", "libjava.so"));
}

}  // namespace
