// Changes directory, then forks and execs. Breaks a tracer that keeps a relative output path:
// run it with one. Nothing may appear in the new directory.
#include "check.h"

int main(int argc, char** argv) {
  (void)argv;
  churn(4);
  if (argc > 1) return plant_leak(), 0;
  char* dir = strdup(beside_self("cwd.XXXXXX"));
  CHECK(dir && mkdtemp(dir) && chdir(dir) == 0);
  for (int removed = 0; removed < 2; removed++) {
    for (unsigned i = 0; i < 2000; i++) churn_from_path(i, 11);
    pid_t pid = fork();
    if (pid == 0) {
      churn(4);
      execl(self_path(), "child", "child", NULL);
      _exit(9);
    }
    CHECK(reap(pid) == 0);
    if (!removed) CHECK(rmdir(dir) == 0);
  }
  free(dir);
  plant_leak();
  puts("directory stayed empty");
}
