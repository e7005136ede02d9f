# The client libraries that examples, tests and benchmarks run through the hook. weft itself needs none of them.
if(WEFT_BUILD_TESTS OR WEFT_BUILD_BENCH)
  set(hiredis_need REQUIRED)
endif()
if(WEFT_BUILD_TESTS)
  set(libpq_need REQUIRED)
endif()

find_package(PostgreSQL QUIET ${libpq_need})
find_path(HIREDIS_INCLUDE_DIR hiredis/hiredis.h ${hiredis_need})
find_library(HIREDIS_LIBRARY hiredis ${hiredis_need})
if(HIREDIS_INCLUDE_DIR AND HIREDIS_LIBRARY)
  add_library(hiredis UNKNOWN IMPORTED)
  set_target_properties(hiredis PROPERTIES
    IMPORTED_LOCATION ${HIREDIS_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${HIREDIS_INCLUDE_DIR})
endif()
