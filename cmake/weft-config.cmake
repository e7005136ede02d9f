# A program for libtask is in C, but is linked with C++.
if(NOT CMAKE_CXX_COMPILER_LOADED)
  enable_language(CXX)
endif()

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(Boost 1.74 CONFIG COMPONENTS context)

include(${CMAKE_CURRENT_LIST_DIR}/weft-targets.cmake)

if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/weft-tls-targets.cmake)
  find_package(OpenSSL 3 QUIET)
  if(OPENSSL_FOUND)
    include(${CMAKE_CURRENT_LIST_DIR}/weft-tls-targets.cmake)
  endif()
endif()
