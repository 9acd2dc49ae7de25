// The environment is cleared, then children start with none, with one variable, and with
// LD_PRELOAD alone. Breaks a tracer that reads its settings late or assumes they all survive.
#include "check.h"

static int run(char* mode, char** env) {
  char* args[] = {(char*)self_path(), mode, NULL};
  pid_t pid = fork();
  if (pid == 0) {
    churn(4);
    execve(args[0], args, env);
    _exit(9);
  }
  return reap(pid);
}

int main(int argc, char** argv) {
  if (argc > 1) {
    churn(4);
    CHECK(!getenv("STRESS_PARENT"));
    if (!strcmp(argv[1], "one")) CHECK(getenv("ONLY") && !strcmp(getenv("ONLY"), "1"));
    return printf("child %s\n", argv[1]), 0;
  }
  char* preload;
  CHECK(asprintf(&preload, "LD_PRELOAD=%s", getenv("LD_PRELOAD") ? getenv("LD_PRELOAD") : "") > 0);
  CHECK(setenv("STRESS_PARENT", "1", 1) == 0 && clearenv() == 0);
  join(start(churn_thread, NULL));
  CHECK(run("null", NULL) == 0);
  CHECK(run("empty", (char*[]){NULL}) == 0);
  CHECK(run("one", (char*[]){"ONLY=1", NULL}) == 0);
  CHECK(run("preload", (char*[]){preload, NULL}) == 0);
  free(preload);
  plant_leak();
  puts("parent ok");
}
