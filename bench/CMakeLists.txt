add_executable(weft_yardstick yardstick/weft/main.cpp)
target_link_libraries(weft_yardstick PRIVATE weft::weft)
weft_strict(weft_yardstick)

find_package(benchmark CONFIG REQUIRED)

# Each folder is a program of its own, because some replace functions of libc.
foreach(suite IN ITEMS primitives sockets)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  add_executable(weft_${suite} ${sources})
  target_include_directories(weft_${suite} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(weft_${suite} PRIVATE weft::weft benchmark::benchmark_main)
  weft_strict(weft_${suite})
endforeach()
