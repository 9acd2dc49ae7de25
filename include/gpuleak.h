/* Optional step marks for gpuleak. Nothing has to be linked, and without the tracer a mark does nothing. */
#ifndef GPULEAK_H
#define GPULEAK_H

#include <dlfcn.h>

static inline void gpuleak_no_step_(void) {}

/* Looked up at run time, because a weak reference is settled at link time in a program built without PIE. */
static inline void gpuleak_step_(void) {
  static void (*found)(void);
  void (*step)(void) = __atomic_load_n(&found, __ATOMIC_RELAXED);
  if (!step) {
    void* symbol = dlsym(0, "gpuleak_step");
    step = gpuleak_no_step_;
    if (symbol) {
      __builtin_memcpy(&step, &symbol, sizeof step);
    } else {
      dlerror();
    }
    __atomic_store_n(&found, step, __ATOMIC_RELAXED);
  }
  step();
}

/* void gpuleak_step(void): ends a step, so that rates read per step. */
#define gpuleak_step gpuleak_step_

#endif
