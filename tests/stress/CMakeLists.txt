add_executable(stress ../support/dice.cpp ../support/resources.cpp mischief.cpp)
weft_sources(stress 8 main.cpp *_scenes.cpp)
target_include_directories(stress PRIVATE ../support/watched_atomics ${PROJECT_SOURCE_DIR})
target_link_libraries(stress PRIVATE weft::hook)
foreach(call IN ITEMS syscall mmap pthread_create _Znwm _Znam _ZnwmRKSt9nothrow_t _ZnwmSt11align_val_t
    _ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE)
  target_link_options(stress PRIVATE LINKER:--wrap=${call})
endforeach()
weft_strict(stress)
