# Always an archive, so that the hooks end up in the program itself, ahead of libc.
add_library(weft_hook STATIC)
weft_sources(weft_hook 100 */*.cpp)
add_library(weft::hook ALIAS weft_hook)
target_link_libraries(weft_hook PUBLIC weft::weft PRIVATE Boost::headers ${CMAKE_DL_LIBS})
target_include_directories(weft_hook PRIVATE ${PROJECT_SOURCE_DIR})
# With these macros, glibc's headers would rename the functions that are defined here.
target_compile_options(weft_hook PRIVATE -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -U_TIME_BITS -fno-lto -Wconversion -Wshadow)
weft_strict(weft_hook)

# A linker drops an archive's member that only shared libraries call. So there is one member, and it is asked for.
target_link_libraries(weft_hook INTERFACE -Wl,--undefined=weft_check_hooks)
set_target_properties(weft_hook PROPERTIES
  EXPORT_NAME hook
  POSITION_INDEPENDENT_CODE ON
  INTERPROCEDURAL_OPTIMIZATION OFF
  UNITY_BUILD_BATCH_SIZE 0)
if(NOT WEFT_UNIFY)
  set_target_properties(weft_hook PROPERTIES UNITY_BUILD ON)
endif()
