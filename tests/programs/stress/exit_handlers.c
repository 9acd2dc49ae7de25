// Allocation in atexit handlers and destructors while another thread is still allocating. Breaks
// a tracer that unmaps its trace or destroys its globals at exit.
#include "check.h"

static int rounds;
static void* forever(void* arg) {
  for (;;) {
    churn(1);
    BUMP(rounds);
  }
  return arg;
}

static void late(void) {
  churn(8);
  plant_leak();
  puts("handler registered during exit");
}

static void handler(void) {
  churn(8);
  CHECK(atexit(late) == 0);
  puts("handler");
}

// exit flushes streams after every library's destructor has run, the tracer's included.
static ssize_t last_flush(void* cookie, const char* data, size_t size) {
  (void)cookie, (void)data;
  for (int target = LOAD(rounds) + 100; LOAD(rounds) < target;) churn(1);
  return (ssize_t)size;
}

__attribute__((destructor)) static void destructor(void) {
  churn(8);
  puts("destructor");
}

int main(void) {
  FILE* stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = last_flush});
  CHECK(stream && fputc('x', stream) == 'x' && atexit(handler) == 0);
  CHECK(pthread_detach(start(forever, NULL)) == 0);
  while (LOAD(rounds) < 100) usleep(100);
}
