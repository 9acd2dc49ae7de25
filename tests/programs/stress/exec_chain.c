// One pid passes through every exec variant. Breaks a tracer that names its file by pid alone,
// or that wraps the variadic forms wrongly.
#include "check.h"

int main(int argc, char** argv) {
  int stage = argc > 1 ? atoi(argv[1]) : 0;
  if (stage > 0) CHECK(argc == 4 && !strcmp(argv[0], "chain") && !strcmp(argv[2], "") && !strcmp(argv[3], "a b"));
  churn(4);
  char next[16], *missing[] = {"missing", NULL};
  CHECK(execv(beside_self("no_such_program"), missing) == -1 && errno == ENOENT);
  churn(4);
  printf("stage %d\n", stage);
  fflush(stdout);
  snprintf(next, sizeof next, "%d", stage + 1);
  char* args[] = {"chain", next, "", "a b", NULL};
  const char* self = self_path();
  switch (stage) {
    case 0: execv(self, args); break;
    case 1: execve(self, args, environ); break;
    case 2: execvp(self, args); break;
    case 3: execvpe(self, args, environ); break;
    case 4: execl(self, "chain", next, "", "a b", NULL); break;
    case 5: execlp(self, "chain", next, "", "a b", NULL); break;
    case 6: execle(self, "chain", next, "", "a b", NULL, environ); break;
    case 7: fexecve(open(self, O_RDONLY | O_CLOEXEC), args, environ); break;
    default: return plant_leak(), 0;
  }
  CHECK(!"exec returned");
}
