find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

# concurrentqueue ships no CMake package, and distributions put its header in different folders.
find_path(WEFT_CONCURRENTQUEUE_DIR concurrentqueue.h
  PATH_SUFFIXES concurrentqueue concurrentqueue/moodycamel moodycamel
  DOC "The folder of concurrentqueue.h")
if(NOT WEFT_CONCURRENTQUEUE_DIR)
  message(FATAL_ERROR "weft needs concurrentqueue.h: install libconcurrentqueue-dev, or set WEFT_CONCURRENTQUEUE_DIR")
endif()
