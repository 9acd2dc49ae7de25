// other_allocator LIBRARY: runs again with LIBRARY after, then before, whatever LD_PRELOAD holds.
// A tracer that forwards to glibc, rather than to the next malloc, mixes two heaps.
#include <malloc.h>
#include "check.h"

static void* free_it(void* block) {
  free(block);
  churn(4);
  return NULL;
}

static void exercise(void) {
  // Each allocator's own way to free accepts only its own blocks.
  void (*jemalloc_free)(void*, int) = dlsym(RTLD_DEFAULT, "dallocx");
  void (*tcmalloc_free)(void*) = dlsym(RTLD_DEFAULT, "tc_free");
  CHECK(jemalloc_free || tcmalloc_free);
  for (int i = 0; i < 24; i++) {
    size_t size = i % 2 ? BIG : 100;
    void* p = malloc(size);
    CHECK(p && malloc_usable_size(p) >= size);
    if (jemalloc_free)
      jemalloc_free(p, 0);
    else
      tcmalloc_free(p);
    CHECK(posix_memalign(&p, 256, size) == 0 && (p = realloc(p, 2 * size)));
    join(start(free_it, p));
  }
  pid_t pid = fork();
  churn(4);
  if (pid == 0) _exit(0);
  CHECK(reap(pid) == 0);
}

int main(int argc, char** argv) {
  if (argc == 1) {
    exercise();
    if (!strcmp(argv[0], "tracer_first")) plant_leak();  // an allocator that comes first may keep mmap to itself
    return 0;
  }
  const char* tracer = getenv("LD_PRELOAD") ? getenv("LD_PRELOAD") : "";
  for (int first = 0; first < 2; first++) {
    pid_t pid = fork();
    if (pid == 0) {
      char* list;
      CHECK(asprintf(&list, "%s:%s", first ? argv[1] : tracer, first ? tracer : argv[1]) > 0);
      CHECK(setenv("LD_PRELOAD", list, 1) == 0);
      execl(self_path(), first ? "allocator_first" : "tracer_first", NULL);
      _exit(9);
    }
    CHECK(reap(pid) == 0);
  }
  puts("both orders ok");
}
