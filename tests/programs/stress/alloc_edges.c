// Alignment, usable size, overflow and realloc's corner cases. Breaks a tracer that adds a header
// to blocks, misses an allocation function, or mishandles a failed realloc.
#include <malloc.h>
#include "check.h"

static void use(void* p, size_t alignment, size_t size) {
  CHECK(p && (uintptr_t)p % alignment == 0 && malloc_usable_size(p) >= size);
  memset(p, 0x5a, malloc_usable_size(p));
  unsigned char* grown = realloc(p, size + BIG);
  CHECK(grown && grown[0] == 0x5a && grown[size - 1] == 0x5a);
  unsigned char* shrunk = realloc(grown, 1);
  CHECK(shrunk && shrunk[0] == 0x5a);
  free(shrunk);
}

int main(void) {
  void* p;
  for (size_t size = 16; size <= BIG; size *= 64) {
    for (size_t alignment = 16; alignment <= 1 << 20; alignment *= 16) {
      CHECK(posix_memalign(&p, alignment, size) == 0);
      use(p, alignment, size);
      use(memalign(alignment, size), alignment, size);
      size_t rounded = (size + alignment - 1) / alignment * alignment;
      use(aligned_alloc(alignment, rounded), alignment, rounded);
    }
    use(malloc(size), 16, size);
    use(valloc(size), 4096, size);
    use(realloc(NULL, size), 16, size);
    use(reallocarray(NULL, size / 4, 4), 16, size);
    unsigned char* zeroed = calloc(size, 1);
    CHECK(zeroed && zeroed[0] == 0 && !memcmp(zeroed, zeroed + 1, size - 1));
    use(zeroed, 16, size);
    use(pvalloc(size), 4096, size);
  }
  CHECK(posix_memalign(&p, 24, 8) == EINVAL && posix_memalign(&p, 64, SIZE_MAX / 4) == ENOMEM);
  CHECK(!malloc(SIZE_MAX) && !malloc(SIZE_MAX - 8) && !calloc(SIZE_MAX / 2 + 2, 2));
  CHECK(malloc_usable_size(NULL) == 0);
  char* kept = malloc(BIG);
  CHECK(kept);
  strcpy(kept, "kept");
  CHECK(!realloc(kept, SIZE_MAX / 4) && !reallocarray(kept, SIZE_MAX / 2 + 2, 2) && !strcmp(kept, "kept"));
  CHECK(realloc(kept, 0) == NULL);
  void *a = malloc(0), *b = malloc(0);
  CHECK(a && b && a != b);
  free(a);
  free(b);
  plant_leak();
  puts("allocator edges ok");
}
