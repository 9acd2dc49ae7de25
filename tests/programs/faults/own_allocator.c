// own_allocator [fixed]: the program brings a malloc that cuts blocks from one reservation, and forgets them.
#define WITH_CUDA
#include <stdatomic.h>

#include "common.h"

static char* arena;
static atomic_size_t used;

void* malloc(size_t size) {
  if (!arena) arena = map_anonymous(1024 * MIB);
  return arena + atomic_fetch_add(&used, (size + 15) / 16 * 16);
}
void* calloc(size_t count, size_t size) { return malloc(count * size); }
void* realloc(void* block, size_t size) { return block ? memmove(malloc(size), block, size) : malloc(size); }
void free(void* block) {}

int main(int argc, char** argv) {
  void* reused = has_word(argc, argv, "fixed") ? malloc(256 * KIB) : NULL;
  open_cuda();
  for (int step = 0; step < 300; step++, healthy_step(5000)) touched(reused ? reused : malloc(256 * KIB), 256 * KIB);
}
