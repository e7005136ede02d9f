/* A library that waits while it is being loaded and unloaded. */
#include "c_library.h"

__attribute__((constructor)) static void start(void) { await_answer(); }
__attribute__((destructor)) static void stop(void) { await_answer(); }
