# A model compiles weft's own headers against this folder's <weft/detail/atomic.hpp>, and doesn't link the library.
file(GLOB models CONFIGURE_DEPENDS *_model.cpp)
foreach(source IN LISTS models)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_include_directories(${name} PRIVATE . ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include)
  # Relacy switches stacks with longjmp, which the fortified one takes for corruption.
  target_compile_options(${name} PRIVATE -g0 -U_FORTIFY_SOURCE)
  weft_strict(${name})
  add_test(NAME model.${name} COMMAND ${name})
  set_tests_properties(model.${name} PROPERTIES TIMEOUT ${WEFT_TEST_TIME_LIMIT})
endforeach()
