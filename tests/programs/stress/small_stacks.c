// Threads with 16 KiB stacks, 4 KiB of it already in use. Large buffers in a hook overflow them,
// and large static TLS, which is carved from the stack, makes pthread_create fail.
#include "check.h"

enum { STACK = 16384, PAGE = 4096 };
static void* body(void* arg) {
  char used[4096];
  memset(used, 1, sizeof used);
  KEEP(used);
  churn(4);
  KEEP(used);
  return arg;
}

int main(void) {
  char* own = mmap(NULL, PAGE + STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(own != MAP_FAILED && mprotect(own, PAGE, PROT_NONE) == 0);
  for (int i = 0; i < 20; i++) {
    pthread_attr_t attr;
    pthread_t t;
    CHECK(pthread_attr_init(&attr) == 0);
    CHECK((i % 2 ? pthread_attr_setstack(&attr, own + PAGE, STACK) : pthread_attr_setstacksize(&attr, STACK)) == 0);
    CHECK(pthread_create(&t, &attr, body, own) == 0 && join(t) == own);
    pthread_attr_destroy(&attr);
  }
  plant_leak();
  puts("small stacks ok");
}
