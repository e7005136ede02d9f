/* A module of glibc's name service, which knows every user and group whose name is a number. Like a real one, it waits
 * inside another library. */
#include <errno.h>
#include <grp.h>
#include <nss.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "c_library.h"

/* It asks for more room than a first attempt has. */
static char* keep_name(const char* name, char* buffer, size_t size, int* error) {
  if (size < 1500) return *error = ERANGE, NULL;
  ask_server();
  return memccpy(buffer, name, 0, size) ? buffer : NULL;
}

enum nss_status _nss_slow_getpwnam_r(const char* name, struct passwd* entry, char* buffer, size_t size, int* error) {
  if (name[0] < '0' || name[0] > '9') return NSS_STATUS_NOTFOUND;
  char* kept = keep_name(name, buffer, size, error);
  *entry = (struct passwd){kept, kept, (uid_t)strtol(name, NULL, 10), 0, kept, kept, kept};
  return kept ? NSS_STATUS_SUCCESS : NSS_STATUS_TRYAGAIN;
}

enum nss_status _nss_slow_getgrnam_r(const char* name, struct group* entry, char* buffer, size_t size, int* error) {
  char* kept = keep_name(name, buffer, size, error);
  if (!kept) return NSS_STATUS_TRYAGAIN;
  char** members = (char**)(buffer + 1024);
  *members = NULL;
  *entry = (struct group){kept, kept, (gid_t)strtol(name, NULL, 10), members};
  return NSS_STATUS_SUCCESS;
}

enum nss_status _nss_slow_getpwent_r(struct passwd* entry, char* buffer, size_t size, int* error) {
  return _nss_slow_getpwnam_r("1", entry, buffer, size, error);
}
