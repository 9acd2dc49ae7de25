// malloc is not a cancellation point, but open, write and close are. A thread with a pending
// cancel must get through a tracer's hooks alive, and leave no lock held.
#include "check.h"

static int finished;
static void* body(void* arg) {
  CHECK(pthread_cancel(pthread_self()) == 0);
  for (unsigned i = 0; i < 5000; i++) churn_from_path(i + 5000 * (uintptr_t)arg, 15);
  BUMP(finished);
  pthread_testcancel();
  return NULL;
}

int main(void) {
  for (uintptr_t i = 0; i < 4; i++) CHECK(join(start(body, (void*)i)) == PTHREAD_CANCELED);
  CHECK(finished == 4);
  churn(4);
  plant_leak();
  puts("cancelled only where asked");
}
