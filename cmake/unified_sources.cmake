# Most of the time that a compiler or clang-tidy spends on one of these small files goes on the standard headers. So
# they are compiled a batch at a time. The presets `debug` and `shared` turn that off: the first so that a change
# recompiles one file, the second to check that each file compiles alone.
#
# CMake's own unity build won't do: clang's analyzer skips included files, unless the one that includes them has
# "UnifiedSource" in its name.
option(WEFT_UNIFY "Compile sources in batches" ON)
mark_as_advanced(WEFT_UNIFY)

# weft_sources(TARGET BATCH_SIZE PATTERN..)
function(weft_sources target batch_size)
  foreach(pattern IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${pattern})
    foreach(source IN LISTS sources)
      get_source_file_property(own_options ${source} COMPILE_OPTIONS)
      if(NOT WEFT_UNIFY OR own_options)
        target_sources(${target} PRIVATE ${source})
        list(REMOVE_ITEM sources ${source})
      endif()
    endforeach()
    while(sources)
      list(SUBLIST sources 0 ${batch_size} batch)
      list(REMOVE_ITEM sources ${batch})
      list(GET batch 0 first)
      cmake_path(RELATIVE_PATH first)
      string(MAKE_C_IDENTIFIER ${first} name)
      list(TRANSFORM batch REPLACE ".+" "#include \"\\0\"  // NOLINT(bugprone-suspicious-include)\n")
      string(CONCAT text ${batch})
      file(CONFIGURE OUTPUT UnifiedSource-${name}.cpp CONTENT "${text}" @ONLY)
      target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/UnifiedSource-${name}.cpp)
    endwhile()
  endforeach()
  # g++ limits how much inlining may grow a large file. In a batch it would run out, and leave calls on the hot paths.
  if(WEFT_UNIFY AND target STREQUAL weft)
    target_compile_options(weft PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=200>)
  endif()
  # clang-tidy looks for a folder's settings beside the file that it is given.
  if(WEFT_UNIFY AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/.clang-tidy)
    configure_file(.clang-tidy .clang-tidy COPYONLY)
  endif()
endfunction()
