// Allocates and starts threads in a constructor and a destructor.
#include "../check.h"

static char* kept;

__attribute__((constructor)) static void on_load(void) {
  CHECK((kept = calloc(1, BIG)) && (kept = realloc(kept, 2 * BIG)));
  // Under dlopen the loader's lock is held here, so the new thread hangs if a hook calls dlsym or
  // dladdr, or first touches a C++ thread_local that has a destructor.
  join(start(churn_thread, NULL));
  puts(NAME " constructor");
}

__attribute__((destructor)) static void on_unload(void) {
  CHECK(kept[BIG - 1] == 0);
  free(kept);
  join(start(churn_thread, NULL));
  puts(NAME " destructor");
}
