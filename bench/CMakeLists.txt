add_executable(weft_yardstick yardstick/weft/main.cpp)
target_link_libraries(weft_yardstick PRIVATE weft::weft)
weft_strict(weft_yardstick)

find_package(benchmark CONFIG REQUIRED)

# Each folder is a program of its own, because some replace functions of libc.
foreach(suite IN ITEMS primitives sockets hook)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  add_executable(${suite}_bench ${sources})
  set_target_properties(${suite}_bench PROPERTIES OUTPUT_NAME weft_${suite})
  target_include_directories(${suite}_bench PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${suite}_bench PRIVATE weft::weft benchmark::benchmark_main)
  weft_strict(${suite}_bench)
endforeach()
target_link_libraries(hook_bench PRIVATE weft::hook hiredis servers)

foreach(program IN ITEMS weft_parked_memory weft_parked_memory_hooked)
  add_executable(${program} parked_memory.cpp)
  target_link_libraries(${program} PRIVATE weft::weft)
  weft_strict(${program})
endforeach()
target_link_libraries(weft_parked_memory_hooked PRIVATE weft::hook)
