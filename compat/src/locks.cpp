// A lock is handed to its oldest waiter, which then holds it before it runs.
#include "turns.hpp"

using namespace weft::libtask;

namespace {

void wait_in(Tasklist& list, const char* activity) {
  append(list, running());
  suspend(activity);
}

void admit_next(RWLock& lock) noexcept {
  while (lock.waiting.first && !lock.writer && !(lock.waiting.first->wants_to_write && lock.readers > 0)) {
    Task& next = *take_first(lock.waiting);
    if (next.wants_to_write) {
      lock.writer = &next;
    } else {
      ++lock.readers;
    }
    make_ready(next);
  }
}

}  // namespace

int canqlock(QLock* lock) {
  if (lock->owner) return 0;
  lock->owner = &running();
  return 1;
}

void qlock(QLock* lock) {
  if (!canqlock(lock)) wait_in(lock->waiting, "in qlock");
}

void qunlock(QLock* lock) {
  if (!lock->owner) fail("qunlock of a lock that nobody holds");
  lock->owner = take_first(lock->waiting);
  if (lock->owner) make_ready(*lock->owner);
}

int canrlock(RWLock* lock) {
  if (lock->writer || lock->waiting.first) return 0;
  ++lock->readers;
  return 1;
}

int canwlock(RWLock* lock) {
  if (lock->writer || lock->readers > 0) return 0;
  lock->writer = &running();
  return 1;
}

void rlock(RWLock* lock) {
  running().wants_to_write = false;
  if (!canrlock(lock)) wait_in(lock->waiting, "in rlock");
}

void wlock(RWLock* lock) {
  running().wants_to_write = true;
  if (!canwlock(lock)) wait_in(lock->waiting, "in wlock");
}

void runlock(RWLock* lock) {
  if (lock->readers == 0) fail("runlock of a lock that no reader holds");
  --lock->readers;
  admit_next(*lock);
}

void wunlock(RWLock* lock) {
  if (!lock->writer) fail("wunlock of a lock that no writer holds");
  lock->writer = nullptr;
  admit_next(*lock);
}

void tasksleep(Rendez* place) {
  QLock* const held = place->l;
  if (held) qunlock(held);
  wait_in(place->waiting, "in tasksleep");
  if (held) qlock(held);
}

int taskwakeup(Rendez* place) {
  Task* first = take_first(place->waiting);
  if (first) make_ready(*first);
  return first != nullptr;
}

int taskwakeupall(Rendez* place) {
  int woken = 0;
  while (taskwakeup(place)) ++woken;
  return woken;
}
