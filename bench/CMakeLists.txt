add_executable(weft_yardstick yardstick/weft/main.cpp)
target_link_libraries(weft_yardstick PRIVATE weft::weft)
weft_strict(weft_yardstick)
