# Libraries that keep state for each thread. They take minutes to install, so only the matrix builds this.
pkg_check_modules(stateful_clients REQUIRED QUIET IMPORTED_TARGET
  absl_synchronization gio-2.0 libevent_core libevent_pthreads liblog4cxx lmdb rocksdb)
# GIO asks for -pthread, which the precompiled header was made without.
set_target_properties(PkgConfig::stateful_clients PROPERTIES INTERFACE_COMPILE_OPTIONS "")

find_package(OpenMP REQUIRED COMPONENTS C)
add_library(openmp_loop STATIC openmp_loop.c)
target_link_libraries(openmp_loop PRIVATE OpenMP::OpenMP_C)
weft_strict(openmp_loop)

# FindJNI wants AWT before CMake 3.24, and a headless JDK has none.
find_path(JNI_HEADERS jni.h REQUIRED HINTS ENV JAVA_HOME /usr/lib/jvm/default-java PATH_SUFFIXES include)
find_library(JVM jvm REQUIRED HINTS ${JNI_HEADERS}/../lib/server)

find_program(RUSTC rustc REQUIRED HINTS /usr/bin)
set(rust_library ${CMAKE_CURRENT_BINARY_DIR}/librust_library.a)
add_custom_command(OUTPUT ${rust_library} DEPENDS rust_library.rs
  COMMAND ${RUSTC} --edition 2021 --crate-type staticlib -O -o ${rust_library} ${CMAKE_CURRENT_SOURCE_DIR}/rust_library.rs)

find_package(Boost CONFIG REQUIRED COMPONENTS log)
set(gather ${PROJECT_SOURCE_DIR}/tests/project/doc_examples.py)
set(page ${PROJECT_SOURCE_DIR}/docs/embedding.md)
add_custom_command(OUTPUT logger_recipes.hpp DEPENDS ${gather} ${page}
  COMMAND ${Python3_EXECUTABLE} ${gather} --tag loggers logger_recipes.hpp ${page})

weft_tests(stateful_clients *_test.cpp)
target_sources(stateful_clients_tests PRIVATE ${rust_library} logger_recipes.hpp)
target_include_directories(stateful_clients_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(stateful_clients_tests SYSTEM PRIVATE ${JNI_HEADERS} ${JNI_HEADERS}/linux)
target_link_libraries(stateful_clients_tests PRIVATE weft::hook PkgConfig::stateful_clients Boost::log openmp_loop ${JVM}
  ${rust_library} -Wl,--no-as-needed stand_in_resolver)
