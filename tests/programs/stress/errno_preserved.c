// Hooks must leave errno as the real function left it, including on a thread's first call and
// when the trace grows.
#include "check.h"

#define UNCHANGED(statement) \
  do {                       \
    errno = EDOM;            \
    statement;               \
    KEEP(0);                 \
    CHECK(errno == EDOM);    \
  } while (0)

static void* body(void* arg) {
  for (unsigned i = 0; i < 5000; i++) {
    void* p;
    UNCHANGED(p = malloc(i % 2 ? BIG : 40));
    UNCHANGED(p = realloc(p, BIG + i));
    UNCHANGED(free(p));
    UNCHANGED(free(calloc(3, 40)));
    UNCHANGED(free(NULL));
    UNCHANGED(churn_from_path(i, 12));
  }
  errno = 0;
  CHECK(!malloc(SIZE_MAX / 4) && errno == ENOMEM);
  return arg;
}

int main(void) {
  CHECK(errno == 0);  // C promises this at program start
  body(NULL);
  join(start(body, NULL));
  plant_leak();
  puts("errno ok");
}
