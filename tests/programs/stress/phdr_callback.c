// One thread allocates inside dl_iterate_phdr, which holds a loader lock, while one loads and
// unloads a library and one allocates. A tracer that calls the loader under its own lock deadlocks.
#include <link.h>
#include "check.h"

static int stop;
static int visit(struct dl_phdr_info* info, size_t size, void* count) {
  (void)info, (void)size;
  churn_from_path(++*(unsigned*)count, 8);
  return 0;
}

static void* iterate(void* arg) {
  for (unsigned count = 0; !LOAD(stop); usleep(20)) dl_iterate_phdr(visit, &count);
  return arg;
}

static void* allocate(void* arg) {
  for (unsigned i = 0; !LOAD(stop); i++) churn_from_path(i, 8);
  return arg;
}

int main(void) {
  pthread_t a = start(iterate, NULL), b = start(allocate, NULL);
  for (int i = 0; i < 400; i++) {
    void* plugin = dlopen(beside_self("libvalue1.so"), RTLD_NOW);
    CHECK(plugin);
    int (*value)(void) = dlsym(plugin, "plugin_value");
    CHECK(value && value() == 1 && dlclose(plugin) == 0);
  }
  BUMP(stop);
  join(a);
  join(b);
  plant_leak();
  puts("no deadlock");
}
