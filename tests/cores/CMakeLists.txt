# The library's own sources a second time, with stand_ins/ first on the include path.
get_target_property(sources weft SOURCES)
get_target_property(libraries weft LINK_LIBRARIES)
add_library(weft_on_cores STATIC ${sources})
set_target_properties(weft_on_cores PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_features(weft_on_cores PUBLIC cxx_std_20)
target_compile_definitions(weft_on_cores PRIVATE $<TARGET_PROPERTY:weft,COMPILE_DEFINITIONS>)
target_compile_options(weft_on_cores PRIVATE -fno-lto PUBLIC $<$<CONFIG:RelWithDebInfo>:-g1>)
target_include_directories(weft_on_cores PUBLIC stand_ins $<TARGET_PROPERTY:weft,INCLUDE_DIRECTORIES>)
target_link_libraries(weft_on_cores PUBLIC ${libraries})

add_library(simulated_cores OBJECT)
weft_sources(simulated_cores 8 simulator/*.cpp)
target_link_libraries(simulated_cores PUBLIC weft_on_cores)
# Link-time optimisation would resolve the wrapped calls before the linker sees them.
target_compile_options(simulated_cores PUBLIC -fno-lto)
# With libstdc++ linked in, the calls of std::thread and of a static's guard are wrapped too.
target_link_options(simulated_cores PUBLIC -static-libstdc++)
foreach(call IN ITEMS syscall nanosleep sched_yield clock_gettime pthread_getcpuclockid pthread_create pthread_join
    pthread_setname_np pthread_sigmask pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock)
  target_link_options(simulated_cores PUBLIC LINKER:--wrap=${call})
endforeach()
weft_strict(simulated_cores)

add_executable(cores_tests)
weft_sources(cores_tests 8 *_test.cpp)
target_link_libraries(cores_tests PRIVATE simulated_cores GTest::gtest_main)
weft_strict(cores_tests)
gtest_discover_tests(cores_tests TEST_PREFIX cores. NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
  PROPERTIES TIMEOUT ${WEFT_TEST_TIME_LIMIT} LABELS cores)

# `./dev scaling` builds and runs these.
add_executable(scaling_simulated EXCLUDE_FROM_ALL scaling/workloads.cpp)
target_link_libraries(scaling_simulated PRIVATE simulated_cores)
weft_strict(scaling_simulated)
add_executable(scaling_real EXCLUDE_FROM_ALL scaling/workloads.cpp scaling/real_cores.cpp)
target_include_directories(scaling_real PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(scaling_real PRIVATE weft::weft)
weft_strict(scaling_real)
