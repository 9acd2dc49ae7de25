// pool_blocks COUNT BYTES: names and releases that many blocks under 30 frames, each after the next 64 were named.
#include <gpuleak.h>
#include <stdlib.h>

enum { kHeld = 64 };

__attribute__((noinline)) static void churn(int depth, const char* arena, long count, size_t bytes) {
  if (depth > 0) churn(depth - 1, arena, count, bytes);
  for (long index = 0; depth == 0 && index < count; ++index) {
    const char* block = arena + index % kHeld * bytes;
    if (index >= kHeld) gpuleak_pool_release("benchmark", block);
    gpuleak_pool_acquire("benchmark", block, bytes);
  }
  __asm__ volatile("");
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const size_t bytes = strtoul(argv[2], 0, 10);
  char* arena = calloc(kHeld, bytes);
  churn(30, arena, strtol(argv[1], 0, 10), bytes);
  free(arena);
}
