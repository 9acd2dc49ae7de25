// Two libraries with the same code layout and different frame sizes take turns at one address.
// Unwind rules cached by address go stale. The tracer must not keep a library loaded, either.
#include "check.h"

static void* body(void* arg) {
  void* previous = NULL;
  int reused = 0;
  for (int i = 0; i < 200; i++) {
    const char* path = beside_self(i % 2 ? "libvalue2.so" : "libvalue1.so");
    void* plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    int (*value)(void) = dlsym(plugin, "plugin_value");
    CHECK(value && value() == 1 + i % 2);
    reused += (void*)value == previous;
    previous = (void*)value;
    CHECK(dlclose(plugin) == 0 && !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
  }
  CHECK(reused > 0);  // otherwise nothing was tested
  return arg;
}

int main(void) {
  // The first library's rule, applied to the second's small frame, points into the guard above this stack.
  enum { STACK = 1 << 20 };
  char* area = mmap(NULL, 2 * STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(area != MAP_FAILED && mprotect(area, STACK, PROT_READ | PROT_WRITE) == 0);
  pthread_attr_t attr;
  pthread_t t;
  CHECK(pthread_attr_init(&attr) == 0 && pthread_attr_setstack(&attr, area, STACK) == 0);
  CHECK(pthread_create(&t, &attr, body, NULL) == 0);
  join(t);
  plant_leak();
  puts("address range reused");
}
