// own_pool device|heap|mmap|static CASE: an allocator that names its blocks, which lie in that kind of memory.
#define WITH_CUDA
#include <gpuleak.h>
#include <pthread.h>
#include <sys/wait.h>

#include "common.h"

enum { kSteps = 100, kBlock = 256 << 10, kArena = 64 << 20 };
static char in_program[kArena];
static const char* memory;
static const char* pool = "my pool";

OWN_FRAME static char* take_segment(size_t bytes) {
  CUdeviceptr address = 0;
  if (!strcmp(memory, "heap")) return malloc(bytes);
  if (!strcmp(memory, "mmap")) return map_anonymous(bytes);
  if (!strcmp(memory, "static")) return in_program;
  MUST(!cuMemAlloc(&address, bytes));
  return (char*)address;
}

OWN_FRAME static char* hand_out(char* arena, int index) {
  gpuleak_pool_acquire(pool, arena + (size_t)index * kBlock, kBlock);  // culprit
  return touched(arena + (size_t)index * kBlock, strcmp(memory, "device") ? kBlock : 0);
}

static void* churn(void* arena) {
  for (int round = 0; round < 200000; ++round) {
    gpuleak_pool_acquire(pool, (char*)arena + round % 64 * 64, 64);
    gpuleak_pool_release(pool, (char*)arena + round % 64 * 64);
  }
  return 0;
}

static void misuse(char* arena) {
  gpuleak_pool_acquire(pool, 0, 1);
  gpuleak_pool_acquire(0, arena, 1);
  gpuleak_pool_acquire(pool, arena, (size_t)-1);
  gpuleak_pool_reset(0);
  gpuleak_pool_release(pool, hand_out(arena, 1));
  gpuleak_pool_release(pool, arena + kBlock);  // second release
}

int main(int argc, char** argv) {
  MUST(argc >= 3);
  memory = argv[1];
  if (argc > 3) pool = argv[3];
  if (!strcmp(memory, "device")) open_cuda();
  char* arena = take_segment(kArena);
  const char* which = argv[2];
  for (int step = 0; step < kSteps; ++step) {
    usleep(4000);
    if (!strcmp(which, "leak")) hand_out(arena, step);
    if (!strcmp(which, "fixed")) gpuleak_pool_release(pool, hand_out(arena, step));
    if (!strcmp(which, "misuse")) misuse(arena);
    if (!strcmp(which, "reset")) {
      hand_out(arena, step);
      gpuleak_pool_reset(pool);
    }
    if (!strcmp(which, "reset_another")) {
      hand_out(arena, step);
      gpuleak_pool_reset("another");
    }
    if (!strcmp(which, "nested")) {
      gpuleak_pool_acquire("outer", arena, kArena / 2);
      hand_out(arena, step);
    }
    if (!strcmp(which, "holes")) {
      char* segment = take_segment(8 * MIB);
      gpuleak_pool_acquire(pool, segment, 8 * MIB);
      gpuleak_pool_release(pool, segment);
    }
    for (int count = 0; !strcmp(which, "names") && count < 10000; ++count) {
      char name[32];
      snprintf(name, sizeof name, "pool %d", step * 10000 + count);
      gpuleak_pool_acquire(name, arena, 64);
      gpuleak_pool_release(name, arena);
    }
  }
  if (!strcmp(which, "threads")) {
    pthread_t threads[4];
    for (int index = 0; index < 4; ++index) MUST(!pthread_create(&threads[index], 0, churn, arena + index * MIB));
    for (int index = 0; index < 4; ++index) MUST(!pthread_join(threads[index], 0));
  }
  if (!strcmp(which, "fork")) {
    char* inherited = hand_out(arena, 0);
    if (fork() == 0) {
      gpuleak_pool_release(pool, inherited);
      exit(0);
    }
    wait(0);
  }
  puts("done");
}
