// A preloaded clock for tests, on which a program's sleeps take no time and a busy machine leaves no mark.
//
// VIRTUAL_CLOCK names a file of zeros that holds the time for every process of a job. Without it, time is real.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#pragma GCC visibility push(hidden)

bool is_virtual(clockid_t clock);
int64_t virtual_now(clockid_t clock);
int64_t real_now(clockid_t clock);
void advance_to(clockid_t clock, int64_t time);

#pragma GCC visibility pop

enum { kSecond = 1000000000, kMillisecond = 1000000 };

static inline int64_t to_nanoseconds(const struct timespec* time) {
  return time->tv_sec < INT64_MAX / kSecond / 2 ? time->tv_sec * kSecond + time->tv_nsec : INT64_MAX / 2;
}

static inline struct timespec to_timespec(int64_t time) { return (struct timespec){time / kSecond, time % kSecond}; }
