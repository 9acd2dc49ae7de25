// forgets_buffers [fixed]: every 20th step forgets a device buffer, on a thread of its own, and every step uses the
// heap.
#define WITH_CUDA
#include <pthread.h>

#include "common.h"

static void* train(void* is_fixed) {
  open_cuda();
  for (int step = 1; step <= 200; step++) {
    healthy_step(3000);
    free(touched(malloc(MIB), MIB));
    CUdeviceptr forgotten = 0;
    if (step % 20 == 0 && is_fixed == NULL) MUST(!cuMemAlloc(&forgotten, 16 * MIB));  // culprit
  }
  return NULL;
}

int main(int argc, char** argv) {
  pthread_t thread;
  MUST(!pthread_create(&thread, NULL, train, has_word(argc, argv, "fixed") ? argv : NULL) &&
       !pthread_join(thread, NULL));
}
