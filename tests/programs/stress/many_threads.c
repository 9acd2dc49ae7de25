// 20,000 short-lived threads. Per-thread state that is slow to set up shows as time; state that
// is never released shows as anonymous memory, address space or descriptors.
#include "check.h"

static void* body(void* arg) {
  churn(1);
  return arg;
}

static void run(int threads) {
  for (int i = 0; i < threads; i++) CHECK(join(start(body, &i)) == &i);
}

static int lowest_free_fd(void) {
  int fd = dup(1);
  close(fd);
  return fd;
}

int main(void) {
  run(1000);
  long anon = status_kib("RssAnon:"), size = status_kib("VmSize:");
  int fd = lowest_free_fd();
  run(19000);
  CHECK(status_kib("RssAnon:") - anon < 16 << 10);
  CHECK(status_kib("VmSize:") - size < 512 << 10);
  CHECK(lowest_free_fd() - fd < 8);
  plant_leak();
  puts("20000 threads ok");
}
