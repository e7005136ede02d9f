add_executable(weft_yardstick yardstick/weft/main.cpp)
target_link_libraries(weft_yardstick PRIVATE weft::weft)
weft_strict(weft_yardstick)

find_package(benchmark CONFIG REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS primitives/*.cpp)
add_executable(weft_primitives ${sources})
target_link_libraries(weft_primitives PRIVATE weft::weft benchmark::benchmark_main)
weft_strict(weft_primitives)
