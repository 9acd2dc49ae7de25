// Preloaded first, this drops one call to free in ten, at random, and says at exit how many bytes that lost.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

static void (*next_free)(void*);
static _Atomic uint64_t calls, lost;

__attribute__((constructor)) static void start(void) { next_free = dlsym(RTLD_NEXT, "free"); }
__attribute__((destructor)) static void finish(void) { dprintf(2, "lost %llu bytes\n", (unsigned long long)lost); }

void free(void* block) {
  if (block == NULL || next_free == NULL) return;
  uint64_t random = ++calls * 0x9e3779b97f4a7c15;
  random = (random ^ random >> 32) * 0x9e3779b97f4a7c15;
  if ((random >> 32) % 10 != 0) return next_free(block);
  lost += malloc_usable_size(block);
}
