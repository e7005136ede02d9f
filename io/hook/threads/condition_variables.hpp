#pragma once

#include <pthread.h>

#include "io/hook/base/call_site.hpp"

namespace weft::detail {

/// As pthread_cond_timedwait, or with no `until` as pthread_cond_wait.
int wait_for_condition(call_site site, pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* until);

}  // namespace weft::detail
