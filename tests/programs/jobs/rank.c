// rank VARIABLE BYTES...: the rank that VARIABLE names loses its own entry of BYTES in each of 100 steps.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void* volatile block;

int main(int count, char** arguments) {
  const char* rank = count > 2 ? getenv(arguments[1]) : NULL;
  if (rank == NULL) return fputs("usage: rank VARIABLE BYTES...\n", stderr), 2;
  const size_t lost = strtoul(arguments[2 + strtoul(rank, NULL, 10) % (count - 2)], NULL, 10);
  const size_t size = lost != 0 ? lost : 1 << 18;
  for (int step = 0; step < 100; ++step) {
    block = malloc(size);  // culprit
    memset(block, 1, size);
    if (lost == 0) free(block);
    usleep(10000);
  }
  return 0;
}
