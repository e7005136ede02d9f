find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

find_package(nlohmann_json 3.4 CONFIG REQUIRED)

# Without liburing 2.3 or later, each socket call is made alone.
option(WEFT_USE_LIBURING "Batch socket calls through io_uring, if liburing is found" ON)
set(weft_uring "")
if(WEFT_USE_LIBURING)
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_LIBRARIES uring)
  set(CMAKE_REQUIRED_QUIET ON)
  check_cxx_source_compiles("#include <liburing.h>
    int main() { return io_uring_queue_init(1, nullptr, IORING_SETUP_DEFER_TASKRUN); }" WEFT_HAS_LIBURING)
  unset(CMAKE_REQUIRED_LIBRARIES)
  if(WEFT_HAS_LIBURING)
    set(weft_uring uring)
  else()
    message(STATUS "weft: liburing 2.3 was not found, so socket calls won't be batched")
    unset(WEFT_HAS_LIBURING CACHE)  # so that it is found once it has been installed
  endif()
endif()

option(WEFT_USE_OPENSSL "Build weft::tls, if OpenSSL 3 is found" ON)
set(weft_has_tls OFF)
if(WEFT_USE_OPENSSL)
  find_package(OpenSSL 3 QUIET)
  if(OPENSSL_FOUND)
    set(weft_has_tls ON)
  else()
    message(STATUS "weft: OpenSSL 3 was not found, so there is no weft::tls")
  endif()
endif()

# libbacktrace comes with g++, in a folder whose other headers are not for clang.
find_file(WEFT_BACKTRACE_HEADER backtrace.h HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} PATH_SUFFIXES include
  DOC "libbacktrace's header")
set(WEFT_BACKTRACE_LIBRARY backtrace CACHE STRING "libbacktrace, by name or path")
if(NOT WEFT_BACKTRACE_HEADER)
  message(FATAL_ERROR "weft needs libbacktrace: install Debian's g++, or set WEFT_BACKTRACE_HEADER and WEFT_BACKTRACE_LIBRARY")
endif()
