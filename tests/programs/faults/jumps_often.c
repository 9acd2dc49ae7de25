// A timer's handler jumps out of the mapping calls, a thousand times. Then the program leaks mappings.
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

#include "common.h"

static sigjmp_buf timed_out;
static volatile int jumps;

static void leave(int signal) { siglongjmp(timed_out, signal); }

int main(void) {
  char* page = map_anonymous(4 * KIB);
  signal(SIGALRM, leave);
  sigsetjmp(timed_out, 1);
  if (++jumps <= 1000) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20 + jumps % 50}, NULL);
    for (;;) MUST(mmap(page, 4 * KIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page);
  }
  for (int step = 0; step < 100; step++) MUST(map_anonymous(3 * MIB) != MAP_FAILED);
}
