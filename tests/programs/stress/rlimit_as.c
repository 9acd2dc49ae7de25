// Starts under a 512 MiB address space limit and needs half of it, then runs with none left.
// Breaks a tracer that reserves gigabytes up front or does not survive a failed mmap.
#include "check.h"

static void* reserve(size_t size) {
  return mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static FRAME void small_from_path(unsigned path, int depth) {
  if (depth == 0) {
    void* p = malloc(32768);
    CHECK(p);
    free(p);
  } else if (path & 1) {  // NOLINT(bugprone-branch-clone): two call sites
    small_from_path(path >> 1, depth - 1);
    __asm__ volatile("nop");
  } else {
    small_from_path(path >> 1, depth - 1);
    __asm__ volatile("nop; nop");
  }
}

int main(int argc, char** argv) {
  (void)argv;
  if (argc == 1) {
    const char* self = self_path();
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){512 << 20, 512 << 20}) == 0);
    execl(self, self, "limited", NULL);
    CHECK(!"exec returned");
  }
  plant_leak();  // under the limit, but while there is room to record it
  // Frees a low block and pins the heap above it, so later small requests need no new memory.
  void* spare[64];
  for (int i = 0; i < 64; i++) CHECK(spare[i] = malloc(65536));
  for (int i = 0; i < 63; i++) free(spare[i]);
  churn(4);
  void* half = reserve(256 << 20);
  CHECK(half != MAP_FAILED);
  for (size_t size = 128 << 20; size >= 4096; size /= 2)
    while (reserve(size) != MAP_FAILED) {
    }
  for (unsigned i = 0; i < 100000; i++) small_from_path(i, 16);
  CHECK(munmap(half, 256 << 20) == 0);
  churn(4);
  free(spare[63]);
  puts("address space limit ok");
}
