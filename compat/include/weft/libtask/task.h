/* libtask's interface, on weft. Link weft::libtask, and define taskmain instead of main.
 *
 * Tasks run one at a time, first in first out, on one thread. They switch only in the calls here that wait, so they
 * may share data without locks. */
#ifndef WEFT_LIBTASK_TASK_H
#define WEFT_LIBTASK_TASK_H

#include <inttypes.h>
#include <stdarg.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Task Task;
typedef struct Channel Channel;

/* The program's own, which runs as task 1. SIGQUIT lists the tasks on stderr. */
void taskmain(int argc, char** argv);

/* Queues a task without switching, and returns its id. */
int taskcreate(void (*body)(void*), void* argument, unsigned stack_bytes);
/* Ends the task. When only system tasks are left, the process exits with the latest status; a return counts as 0. */
__attribute__((__noreturn__)) void taskexit(int status);
__attribute__((__noreturn__)) void taskexitall(int status);
/* Makes this task one that the process doesn't wait for. */
void tasksystem(void);

/* Returns how many turns other tasks had meanwhile. */
int taskyield(void);
int anyready(void);
/* Returns the milliseconds that passed. */
unsigned taskdelay(unsigned milliseconds);

unsigned taskid(void);
/* One pointer for each task, at first null. */
void** taskdata(void);
/* Aborts if the stack has fewer bytes left. */
void needstack(int bytes);

void taskname(const char* format, ...);
void taskstate(const char* format, ...);
/* Each is valid until it is set again. */
char* taskgetname(void);
char* taskgetstate(void);

/* With a count of 0, a sender waits for a receiver. */
Channel* chancreate(int element_size, int count);
void chanfree(Channel* channel);

/* These give 1, and the nb forms -1 if they would have had to wait. Null sends zeros, or discards what is received. */
int chansend(Channel* channel, void* from);
int chanrecv(Channel* channel, void* into);
int channbsend(Channel* channel, void* from);
int channbrecv(Channel* channel, void* into);

/* Here the receives give the value, and the nb ones 0 if there is none. */
int chansendp(Channel* channel, void* value);
void* chanrecvp(Channel* channel);
int channbsendp(Channel* channel, void* value);
void* channbrecvp(Channel* channel);
int chansendul(Channel* channel, unsigned long value);
unsigned long chanrecvul(Channel* channel);
int channbsendul(Channel* channel, unsigned long value);
unsigned long channbrecvul(Channel* channel);

enum { CHANEND, CHANSND, CHANRCV, CHANNOP, CHANNOBLK };

typedef struct Alt {
  Channel* c;
  void* v;
  unsigned op;
} Alt;

/* Does one of the ready cases, chosen at random, and returns its index. If none is ready, it waits when the array ends
 * in CHANEND, and gives -1 when it ends in CHANNOBLK. */
int chanalt(Alt* cases);

typedef struct Tasklist {
  Task* first;
  Task* last;
} Tasklist;

/* All three are ready for use when zeroed, and serve their waiters in order. The `can` calls give 1 or 0. */
typedef struct QLock {
  Task* owner;
  Tasklist waiting;
} QLock;

void qlock(QLock* lock);
int canqlock(QLock* lock);
void qunlock(QLock* lock);

typedef struct RWLock {
  int readers;
  Task* writer;
  Tasklist waiting;
} RWLock;

void rlock(RWLock* lock);
int canrlock(RWLock* lock);
void runlock(RWLock* lock);
void wlock(RWLock* lock);
int canwlock(RWLock* lock);
void wunlock(RWLock* lock);

typedef struct Rendez {
  QLock* l; /* if set, tasksleep releases it and takes it again */
  Tasklist waiting;
} Rendez;

void tasksleep(Rendez* place);
/* These return how many they woke. */
int taskwakeup(Rendez* place);
int taskwakeupall(Rendez* place);

/* For descriptors that are non-blocking. They fail with -1 and errno. */
int fdnoblock(int fd);
/* `way` is 'r' or 'w'. */
void fdwait(int fd, int way);
/* One read. fdread1 waits before it tries, and fdreadn goes on until it has them all or the stream ends. */
int fdread(int fd, void* into, int size);
int fdread1(int fd, void* into, int size);
int fdreadn(int fd, void* into, int size);
/* Writes them all. */
int fdwrite(int fd, const void* from, int size);

enum { UDP, TCP };

/* An address may be IPv6, but a name gives IPv4 if it has any, and netlookup only that. The first three give
 * a non-blocking descriptor, and all fail with -1 and errno. */
int netannounce(int protocol, const char* address_or_null, int port);
/* `address` takes 16 bytes, and is left empty for an IPv6 address that is longer. It and `port` may be null. */
int netaccept(int fd, char* address, int* port);
int netdial(int protocol, const char* host, int port);
/* `ip` is in network order. */
int netlookup(const char* name, uint32_t* ip);

#ifdef __cplusplus
}
#endif

#endif
