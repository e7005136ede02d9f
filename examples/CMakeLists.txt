find_package(OpenSSL REQUIRED)

# Full debug information for Beast is slow to compile, and a dump needs only line numbers.
add_compile_options($<$<CONFIG:RelWithDebInfo>:-g1>)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(NOT TARGET hiredis OR NOT PostgreSQL_FOUND)
  message(STATUS "Leaving out the example read_through, which needs libhiredis-dev and libpq-dev")
  list(FILTER sources EXCLUDE REGEX /read_through.cpp$)
endif()
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE weft::weft Boost::headers)
  weft_strict(${name})
endforeach()

target_link_libraries(http_server PRIVATE OpenSSL::SSL)
if(TARGET read_through)
  target_link_libraries(read_through PRIVATE weft::hook hiredis PostgreSQL::PostgreSQL)
endif()

add_executable(taskload taskload.c)
target_link_libraries(taskload PRIVATE weft::libtask)
weft_strict(taskload)
