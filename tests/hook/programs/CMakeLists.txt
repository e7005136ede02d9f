# One program, linked in each way that could lose the hooks. The presets `shared` and `lto` repeat them all.
add_library(c_library SHARED c_library.c)
target_compile_options(c_library PRIVATE -O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fno-optimize-sibling-calls)
target_compile_definitions(c_library PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
set_target_properties(c_library PROPERTIES BUILD_RPATH ${CMAKE_CURRENT_BINARY_DIR}/plugins)
weft_strict(c_library)

add_library(plugin MODULE plugin.c)
set_target_properties(plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY plugins)
add_library(nss_slow SHARED name_module.c)
set_target_properties(nss_slow PROPERTIES SOVERSION 2)
foreach(library IN ITEMS plugin nss_slow)
  target_link_libraries(${library} PRIVATE c_library)
  weft_strict(${library})
endforeach()

add_library(caller OBJECT calls_a_library.cpp)
add_library(loading_caller OBJECT calls_a_library.cpp)
target_compile_definitions(loading_caller PRIVATE BY_DLOPEN)
foreach(objects IN ITEMS caller loading_caller)
  target_link_libraries(${objects} PRIVATE weft::weft)
  set_target_properties(${objects} PROPERTIES CXX_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
  weft_strict(${objects})
endforeach()

add_custom_target(hook_linking)
function(linked name)
  add_executable(hook_${name})
  target_link_libraries(hook_${name} PRIVATE ${ARGN})
  target_link_options(hook_${name} PRIVATE LINKER:--as-needed,--gc-sections)
  add_dependencies(hook_${name} c_library)
  add_dependencies(hook_linking hook_${name})
  add_test(NAME hook_linking.${name} COMMAND hook_${name} $<TARGET_FILE:c_library>)
  set_tests_properties(hook_linking.${name} PROPERTIES
    LABELS linking TIMEOUT ${WEFT_TEST_TIME_LIMIT} PASS_REGULAR_EXPRESSION "^6 calls parked\n$")
endfunction()

linked(directly caller c_library weft::hook)
linked(to_a_library_from_dlopen loading_caller weft::hook ${CMAKE_DL_LIBS})

file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(middle STATIC ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_libraries(middle PRIVATE weft::hook)
linked(through_an_archive caller c_library middle)

# Sanitizers bring an allocator and a libstdc++ of their own choosing, and stand in front of libc themselves.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  find_library(JEMALLOC libjemalloc.so.2 REQUIRED)
  linked(under_jemalloc caller c_library weft::hook)
  set_tests_properties(hook_linking.under_jemalloc PROPERTIES
    ENVIRONMENT "LD_PRELOAD=${JEMALLOC};MALLOC_CONF=background_thread:true")
  linked(with_static_libstdcxx caller c_library weft::hook -static-libstdc++)

  add_executable(hook_hidden)
  target_link_libraries(hook_hidden PRIVATE caller c_library weft::hook -Wl,--exclude-libs,libweft_hook.a)
  add_dependencies(hook_linking hook_hidden)
  add_test(NAME hook_linking.says_when_it_is_hidden COMMAND sh -c "\"$0\"; echo status $?" $<TARGET_FILE:hook_hidden>)
  set_tests_properties(hook_linking.says_when_it_is_hidden PROPERTIES
    LABELS linking TIMEOUT ${WEFT_TEST_TIME_LIMIT} PASS_REGULAR_EXPRESSION "would not reach it.*status 134")
endif()
