// For the hooks that are made of mutexes. These return as pthread's calls do.
#pragma once

#include <pthread.h>

#include "io/hook/base/call_site.hpp"
#include "io/hook/base/libc_time.hpp"

namespace weft::detail {

int lock_mutex(call_site site, pthread_mutex_t* mutex, const libc_deadline& limit = {});

}  // namespace weft::detail
