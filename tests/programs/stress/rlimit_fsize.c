// A 64 KiB file size limit, set while running and then inherited through exec. Growing a trace past
// it raises SIGXFSZ, which kills the program; touching a mapping past the file's end raises SIGBUS.
#include "check.h"

int main(int argc, char** argv) {
  (void)argv;
  struct rlimit original;
  churn(4);
  CHECK(getrlimit(RLIMIT_FSIZE, &original) == 0);
  CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){65536, original.rlim_max}) == 0);
  if (argc == 1) plant_leak();  // under the limit, but while there is room to record it
  for (unsigned i = 0; i < 50000; i++) churn_from_path(i, 16);
  if (argc > 1) return 0;
  pid_t pid = fork();
  if (pid == 0) {
    churn(4);
    execl(self_path(), "child", "child", NULL);
    _exit(9);
  }
  CHECK(reap(pid) == 0);
  CHECK(setrlimit(RLIMIT_FSIZE, &original) == 0);  // stdout may be a file that is already larger
  puts("file size limit ok");
}
