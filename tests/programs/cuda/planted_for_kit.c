// A case in the form that scripts/gpu-check runs, for the test that packs a kit: PROGRAM CASE leak|fixed.
#include <stddef.h>
#include <string.h>
#include <unistd.h>

int cudaMalloc(void** memory, size_t bytes);
int cudaFree(void* memory);

int main(int count, char** arguments) {
  const int fixed = strcmp(arguments[count - 1], "fixed") == 0;
  for (int step = 0; step < 60; ++step) {
    void* memory = NULL;
    if (cudaMalloc(&memory, 1 << 20) != 0) return 1;  // culprit
    usleep(4000);
    if (fixed && cudaFree(memory) != 0) return 1;
  }
  return 0;
}
