// Allocation in a handler on a sigaltstack (safe here: the signal is raised outside malloc).
// The unwinder meets a signal frame and a change of stack. The tracer must also leave handlers,
// the signal mask and the alternate stack as the program set them.
#include "check.h"

enum { STACK = 40960, PAGE = 4096 };
static char* area;
static int handled;

static void handler(int number) {
  char* here = (char*)&number;
  CHECK(here > area + PAGE && here < area + PAGE + STACK);
  churn_from_path(handled++, 4);
}

static void* body(void* arg) {
  sigset_t mask;
  stack_t old, mine = {.ss_sp = area + PAGE, .ss_size = STACK};
  CHECK(sigaltstack(&mine, &old) == 0 && old.ss_flags == SS_DISABLE);
  for (int i = 0; i < 100; i++) CHECK(raise(SIGUSR1) == 0);
  CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0);
  CHECK(sigismember(&mask, SIGUSR2) && !sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGINT));
  return arg;
}

int main(void) {
  area = mmap(NULL, STACK + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(area != MAP_FAILED && mprotect(area + PAGE, STACK, PROT_READ | PROT_WRITE) == 0);
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGUSR2);
  CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && pthread_sigmask(SIG_SETMASK, &mask, NULL) == 0);
  join(start(body, NULL));
  body(NULL);
  CHECK(sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
  CHECK(sigaction(SIGBUS, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
  CHECK(handled == 200);
  plant_leak();
  puts("signal stacks ok");
}
