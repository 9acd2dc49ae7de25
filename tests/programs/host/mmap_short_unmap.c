/* A worst-case output area is mapped, then unmapped with the length actually produced. Every
 * mmap has its munmap at the same address, yet the tail of each mapping stays.
 * Modelled on google/syzkaller#4238 and facebookincubator/velox#5662.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(x)                                             \
  do {                                                       \
    if (!(x)) {                                              \
      fprintf(stderr, "line %d failed: %s\n", __LINE__, #x); \
      exit(1);                                               \
    }                                                        \
  } while (0)

int main(int argc, char** argv) {
  if (argc < 2 || (strcmp(argv[1], "leak") != 0 && strcmp(argv[1], "fixed") != 0)) {
    fprintf(stderr, "usage: %s leak|fixed [steps]\n", argv[0]);
    return 2;
  }
  const int leak = !strcmp(argv[1], "leak");
  const int steps = argc > 2 ? atoi(argv[2]) : 120;

  const size_t table_bytes = 16u << 20; /* one-time set-up */
  unsigned char* table = mmap(NULL, table_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(table != MAP_FAILED);
  memset(table, 1, table_bytes);
  for (int step = 0; step < steps; step++) {
    const size_t capacity = 1024 * 1024, produced = 768 * 1024;
    char* output = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);  // culprit
    CHECK(output != MAP_FAILED);
    memset(output, 0xff, capacity);
    memcpy(output, table + (size_t)(step % 16) * capacity, produced);
    CHECK(munmap(output, leak ? produced : capacity) == 0);
    usleep(25000);
  }
  printf("done: %d steps\n", steps);
  return 0;
}
