# Always an archive: it has the program's `main`.
add_library(weft_libtask STATIC)
weft_sources(weft_libtask 20 src/*.cpp)
add_library(weft::libtask ALIAS weft_libtask)
set_target_properties(weft_libtask PROPERTIES EXPORT_NAME libtask POSITION_INDEPENDENT_CODE ON)
target_include_directories(weft_libtask PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include/weft/libtask>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/weft/libtask>)
target_compile_options(weft_libtask
  PUBLIC $<$<COMPILE_LANGUAGE:C,CXX>:-fstack-clash-protection>
  PRIVATE -Wconversion -Wshadow)
# descriptors.cpp says why it wraps close. The wrapper is asked for, because later archives need it too.
target_link_libraries(weft_libtask PRIVATE weft::weft INTERFACE -Wl,--wrap=close,--undefined=__wrap_close)
weft_strict(weft_libtask)

install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
