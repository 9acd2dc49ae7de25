// Virtual time passes as real time does, but by at most a millisecond between two readings. So a process that was kept
// waiting for a processor sees next to nothing of that, while one that polls the clock still sees it move.
#include "clock.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct Clock {
  _Atomic int64_t now, last_read;  // virtual and real CLOCK_MONOTONIC
  _Atomic int64_t epoch;           // CLOCK_REALTIME, less CLOCK_MONOTONIC
};

// This may run before any constructor and inside the tracer's hooks, so it calls nothing that a program can replace.
static struct Clock* shared_clock(void) {
  static const char kVariable[] = "VIRTUAL_CLOCK=";
  static struct Clock* _Atomic mapped;
  for (char** entry = environ; mapped == NULL && entry != NULL && *entry != NULL; ++entry) {
    if (strncmp(*entry, kVariable, sizeof kVariable - 1) != 0) continue;
    const long file = syscall(SYS_openat, AT_FDCWD, *entry + sizeof kVariable - 1, O_RDWR | O_CLOEXEC);
    if (file < 0) break;
    struct Clock* clock = (void*)syscall(SYS_mmap, NULL, sizeof *clock, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0L);
    syscall(SYS_close, file);
    if (clock == MAP_FAILED) break;
    const int64_t now = real_now(CLOCK_MONOTONIC);
    atomic_compare_exchange_strong(&clock->now, &(int64_t){0}, now);
    atomic_compare_exchange_strong(&clock->epoch, &(int64_t){0}, real_now(CLOCK_REALTIME) - now);
    mapped = clock;
  }
  return mapped;
}

// Before the program can clear its environment, or use up its descriptors.
__attribute__((constructor)) static void map_early(void) { shared_clock(); }

static bool is_wall(clockid_t clock) { return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE; }
static int64_t origin(clockid_t clock) { return is_wall(clock) ? shared_clock()->epoch : 0; }

// Returns by how much.
static int64_t raise_to(_Atomic int64_t* value, int64_t wanted) {
  int64_t was = *value;
  while (was < wanted && !atomic_compare_exchange_weak(value, &was, wanted)) continue;
  return was < wanted ? wanted - was : 0;
}

bool is_virtual(clockid_t clock) {
  return (is_wall(clock) || clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE) && shared_clock() != NULL;
}

int64_t real_now(clockid_t clock) {
  struct timespec now;
  syscall(SYS_clock_gettime, clock, &now);
  return to_nanoseconds(&now);
}

int64_t virtual_now(clockid_t clock) {
  struct Clock* shared = shared_clock();
  const int64_t passed = raise_to(&shared->last_read, real_now(CLOCK_MONOTONIC));
  return (shared->now += passed < kMillisecond ? passed : kMillisecond) + origin(clock);
}

void advance_to(clockid_t clock, int64_t time) { raise_to(&shared_clock()->now, time - origin(clock)); }

int clock_gettime(clockid_t clock, struct timespec* now) {
  if (!is_virtual(clock)) return (int)syscall(SYS_clock_gettime, clock, now);
  *now = to_timespec(virtual_now(clock));
  return 0;
}
