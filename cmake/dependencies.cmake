find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

find_package(nlohmann_json 3.4 CONFIG REQUIRED)

# libbacktrace comes with g++, in a folder whose other headers are not for clang.
find_file(WEFT_BACKTRACE_HEADER backtrace.h HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} PATH_SUFFIXES include
  DOC "libbacktrace's header")
set(WEFT_BACKTRACE_LIBRARY backtrace CACHE STRING "libbacktrace, by name or path")
if(NOT WEFT_BACKTRACE_HEADER)
  message(FATAL_ERROR "weft needs libbacktrace: install Debian's g++, or set WEFT_BACKTRACE_HEADER and WEFT_BACKTRACE_LIBRARY")
endif()
