// What these programs share. Each runs the case that its first argument names.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kSteps = 150, kKiB = 1 << 10, kMiB = 1 << 20 };

#define MUST(truth) \
  ((truth) ? (void)0 : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #truth), _exit(70)))

struct Case {
  const char* name;
  void (*step)(int);
};
#define CASE(name) \
  { #name, name }
#define RUN_CASE(cases, name, after_step) run_case(cases, sizeof(cases) / sizeof *(cases), name, after_step)

static inline void run_case(const struct Case* cases, size_t count, const char* name, void (*after_step)(void)) {
  while (count > 0 && strcmp(cases[count - 1].name, name) != 0) count--;
  MUST(count > 0);
  for (int step = 0; step < kSteps; step++) {
    cases[count - 1].step(step);
    if (after_step) after_step();
    usleep(3000);
  }
}
