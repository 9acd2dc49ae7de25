// pthread_exit and pthread_cancel unwind through whatever wraps the thread's start routine, and
// exceptions through operator new. A noexcept or catch (...) wrapper aborts.
#include <new>
#include <stdexcept>
#include "check.h"

static int destroyed, waiting;
struct Guard {
  ~Guard() {
    churn(1);
    BUMP(destroyed);
  }
};

static FRAME void throw_from(int depth) {
  Guard guard;
  if (depth == 0) throw std::runtime_error("deep");
  throw_from(depth - 1);
}

static void* throws(void* arg) {
  try {
    throw_from(3);
  } catch (const std::runtime_error&) {
    try {
      KEEP(operator new(SIZE_MAX / 4));
    } catch (const std::bad_alloc&) {
      return arg;
    }
  }
  return nullptr;
}

static void* exits(void* arg) {
  Guard guard;
  pthread_exit(arg);
}

static void* waits(void*) {
  Guard guard;
  BUMP(waiting);
  for (;;) pause();
}

int main() {
  for (int i = 1; i <= 50; i++) {
    CHECK(join(start(throws, &i)) == &i);
    CHECK(join(start(exits, &i)) == &i);
    pthread_t t = start(waits, nullptr);
    while (LOAD(waiting) < i) usleep(50);
    CHECK(pthread_cancel(t) == 0 && join(t) == PTHREAD_CANCELED);
  }
  CHECK(destroyed == 50 * 6);
  plant_leak();
  printf("%d destructors ran\n", destroyed);
}
