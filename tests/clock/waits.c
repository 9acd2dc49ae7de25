// Sleeps and timed waits on the virtual clock.
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "clock.h"

static __typeof__(pthread_cond_clockwait)* next_cond_wait;
static __typeof__(sem_clockwait)* next_sem_wait;
static __typeof__(select)* next_select;

// Also on first use, since another library's constructor may come first.
__attribute__((constructor)) static void find_next(void) {
  if (next_select != NULL) return;
  next_cond_wait = dlsym(RTLD_NEXT, "pthread_cond_clockwait");
  next_sem_wait = dlsym(RTLD_NEXT, "sem_clockwait");
  next_select = dlsym(RTLD_NEXT, "select");
}

// The main thread sets a program's pace. Another thread's sleep, or a very short one, waits for something real.
static bool sets_the_pace(int64_t length) { return length >= kMillisecond && syscall(SYS_gettid) == getpid(); }

int clock_nanosleep(clockid_t clock, int flags, const struct timespec* time, struct timespec* left) {
  struct timespec length = *time;
  if (is_virtual(clock)) {
    const int64_t now = virtual_now(clock), until = to_nanoseconds(time) + (flags & TIMER_ABSTIME ? 0 : now);
    if (sets_the_pace(until - now)) return advance_to(clock, until), 0;
    length = to_timespec(until > now ? until - now : 0);
    flags = 0;
  }
  const int saved = errno;
  pthread_testcancel();
  const int error = syscall(SYS_clock_nanosleep, clock, flags, &length, left) == 0 ? 0 : errno;
  errno = saved;
  return error;
}

int nanosleep(const struct timespec* length, struct timespec* left) {
  const int error = clock_nanosleep(CLOCK_MONOTONIC, 0, length, left);
  return error == 0 ? 0 : (errno = error, -1);
}

int usleep(useconds_t length) {
  const struct timespec time = to_timespec(length * 1000LL);
  return nanosleep(&time, NULL);
}

unsigned sleep(unsigned length) {
  struct timespec time = {length, 0};
  return nanosleep(&time, &time) == 0 ? 0 : time.tv_sec;
}

// Python before 3.11 sleeps this way.
int select(int count, fd_set* readable, fd_set* writable, fd_set* failed, struct timeval* limit) {
  find_next();
  if (count != 0 || limit == NULL) return next_select(count, readable, writable, failed, limit);
  return nanosleep(&(struct timespec){limit->tv_sec, limit->tv_usec * 1000}, NULL);
}

// A timed wait waits for another thread, so it is real, and the kernel must be given the deadline in its own time.
static struct timespec real_deadline(clockid_t clock, const struct timespec* deadline) {
  if (!is_virtual(clock)) return *deadline;
  const int64_t left = to_nanoseconds(deadline) - virtual_now(clock);
  return to_timespec(real_now(clock) + (left > 0 ? left : 0));
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const struct timespec* deadline) {
  find_next();
  const struct timespec real = real_deadline(clock, deadline);
  return next_cond_wait(condition, mutex, clock, &real);
}

// A condition does not tell which clock it uses, but the two are decades apart.
int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const struct timespec* deadline) {
  const bool is_wall = to_nanoseconds(deadline) > real_now(CLOCK_REALTIME) / 2;
  return pthread_cond_clockwait(condition, mutex, is_wall ? CLOCK_REALTIME : CLOCK_MONOTONIC, deadline);
}

int sem_clockwait(sem_t* semaphore, clockid_t clock, const struct timespec* deadline) {
  find_next();
  const struct timespec real = real_deadline(clock, deadline);
  return next_sem_wait(semaphore, clock, &real);
}

int sem_timedwait(sem_t* semaphore, const struct timespec* deadline) {
  return sem_clockwait(semaphore, CLOCK_REALTIME, deadline);
}
