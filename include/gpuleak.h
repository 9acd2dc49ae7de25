/* Optional calls for programs that gpuleak traces. Nothing has to be linked, and without the tracer they do nothing.
 *
 *   void gpuleak_step(void);   ends a step, so that rates read per step
 *
 * An allocator names its own blocks with these. It acquires after it has chosen a block, and releases before another
 * thread can be given it.
 *
 *   void gpuleak_pool_acquire(const char* pool, const void* block, size_t bytes);
 *   void gpuleak_pool_release(const char* pool, const void* block);
 *   void gpuleak_pool_reset(const char* pool);   releases every block of the pool
 */
#ifndef GPULEAK_H
#define GPULEAK_H

#include <dlfcn.h>
#include <stddef.h>

static inline void gpuleak_no_step_(void) {}
static inline void gpuleak_no_pool_acquire_(const char* pool, const void* block, size_t bytes) {
  (void)pool, (void)block, (void)bytes;
}
static inline void gpuleak_no_pool_release_(const char* pool, const void* block) { (void)pool, (void)block; }
static inline void gpuleak_no_pool_reset_(const char* pool) { (void)pool; }

/* Looked up at run time, because a weak reference is settled at link time in a program built without PIE. */
#define GPULEAK_FINDER_(name)                                                               \
  static inline __typeof__(&gpuleak_no_##name##_) gpuleak_find_##name##_(void) {            \
    static __typeof__(&gpuleak_no_##name##_) found;                                         \
    __typeof__(&gpuleak_no_##name##_) function = __atomic_load_n(&found, __ATOMIC_RELAXED); \
    if (!function) {                                                                        \
      void* symbol = dlsym(0, "gpuleak_" #name);                                            \
      function = gpuleak_no_##name##_;                                                      \
      if (symbol) {                                                                         \
        __builtin_memcpy(&function, &symbol, sizeof function);                              \
      } else {                                                                              \
        dlerror();                                                                          \
      }                                                                                     \
      __atomic_store_n(&found, function, __ATOMIC_RELAXED);                                 \
    }                                                                                       \
    return function;                                                                        \
  }
GPULEAK_FINDER_(step)
GPULEAK_FINDER_(pool_acquire)
GPULEAK_FINDER_(pool_release)
GPULEAK_FINDER_(pool_reset)

/* A function, so that its address is a constant. */
static inline void gpuleak_step_(void) { gpuleak_find_step_()(); }
#define gpuleak_step gpuleak_step_

/* Not functions, so that no frame of this file's comes between the tracer and the caller's line. */
#define gpuleak_pool_acquire (*gpuleak_find_pool_acquire_())
#define gpuleak_pool_release (*gpuleak_find_pool_release_())
#define gpuleak_pool_reset (*gpuleak_find_pool_reset_())

#endif
