#include <pthread.h>
#include <unistd.h>

#include "thread_state.h"

int keeps_specific_object(void) {
  pthread_key_t key;
  if (pthread_key_create(&key, NULL) != 0 || pthread_setspecific(key, &key) != 0) return 0;
  usleep(1000);
  const int has_lasted = pthread_getspecific(key) == &key;
  return pthread_key_delete(key) == 0 && has_lasted;
}
