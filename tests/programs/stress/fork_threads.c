// Fork while other threads allocate. Breaks a tracer whose lock is held across fork, or whose
// child keeps writing to the parent's trace.
#include "check.h"

static int stop;
static void* allocate(void* arg) {
  while (!LOAD(stop)) churn(8);
  return arg;
}
// Small blocks come from the thread's cache, so this one keeps running while fork holds the heap's locks.
static void* allocate_small(void* arg) {
  while (!LOAD(stop)) free(malloc(1000));
  return arg;
}
static void handler(void) { churn(1); }

int main(void) {
  CHECK(pthread_atfork(handler, handler, handler) == 0);
  pthread_t a = start(allocate, NULL), b = start(allocate_small, NULL);
  for (int i = 0; i < 100; i++) {
    void* inherited = malloc(BIG);
    pid_t pid = fork();
    if (pid == 0) {
      alarm(10);
      free(inherited);
      churn_from_path(i, 6);
      join(start(churn_thread, NULL));
      if (i == 50) plant_leak();
      if (i % 2) exit(7);
      _exit(7);
    }
    CHECK(reap(pid) == 7);
    free(inherited);
  }
  BUMP(stop);
  join(a);
  join(b);
  plant_leak();
  puts("100 children ok");
}
