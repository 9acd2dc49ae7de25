/* Resident memory grows while live bytes and live blocks stay flat. Each batch is read into
 * worst-case buffers, which are then shrunk in place and replace the oldest entries of a full
 * history. Every hole left behind is a little too small for the next buffer. Fixed mode copies
 * the result out and frees the buffer. The marked line makes the blocks that pin the holes.
 * Modelled on the symptom in PrimeIntellect-ai/prime-rl#2527 and vectorize-io/hindsight#1717.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(x)                                             \
  do {                                                       \
    if (!(x)) {                                              \
      fprintf(stderr, "line %d failed: %s\n", __LINE__, #x); \
      exit(1);                                               \
    }                                                        \
  } while (0)

enum { HISTORY = 65536, BATCH = 8, BUFFER = 64 * 1024, RECORD = 48 };
static char* history[HISTORY];

int main(int argc, char** argv) {
  if (argc < 2 || (strcmp(argv[1], "leak") != 0 && strcmp(argv[1], "fixed") != 0)) {
    fprintf(stderr, "usage: %s leak|fixed [steps]\n", argv[0]);
    return 2;
  }
  const int leak = !strcmp(argv[1], "leak");
  const int steps = argc > 2 ? atoi(argv[2]) : 120;

  for (size_t i = 0; i < HISTORY; i++) {
    CHECK((history[i] = malloc(RECORD)) != NULL);
    memset(history[i], 0, RECORD);
  }
  FILE* source = fopen("/dev/zero", "rb");
  CHECK(source != NULL);
  size_t oldest = 0;
  for (int step = 0; step < steps; step++) {
    char* batch[BATCH];
    for (int i = 0; i < BATCH; i++) {
      CHECK((batch[i] = malloc(BUFFER)) != NULL);
      CHECK(fread(batch[i], 1, BUFFER, source) == BUFFER);
    }
    for (int i = 0; i < BATCH; i++) {
      char* record;
      if (leak) {
        record = realloc(batch[i], RECORD);  // culprit
        CHECK(record != NULL);
      } else {
        CHECK((record = malloc(RECORD)) != NULL);
        memcpy(record, batch[i], RECORD);
        free(batch[i]);
      }
      free(history[oldest]);
      history[oldest] = record;
      oldest = (oldest + 1) % HISTORY;
    }
    usleep(25000);
  }
  fclose(source);
  printf("done: %d steps\n", steps);
  return 0;
}
