// lifetime ACTION...: does each action in turn. `fork` and `exec` hand those that follow to the new process.
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void run_loop(int steps, int leaks);

static int is(const char* action, const char* name) { return strcmp(action, name) == 0; }

int main(int count, char** arguments) {
  for (int index = 1; index < count; ++index) {
    const char* action = arguments[index];
    if (is(action, "leak") || is(action, "work")) run_loop(60, is(action, "leak"));
    if (is(action, "brief")) run_loop(3, 1);
    if (is(action, "fork") && fork() != 0) return wait(NULL) < 0;
    if (is(action, "exec")) {
      arguments[index] = arguments[0];
      return execv("/proc/self/exe", arguments + index);
    }
    if (is(action, "kill")) raise(SIGKILL);
    if (is(action, "_exit")) _exit(0);
    if (is(action, "fail")) return 7;
    // A pause in poll() takes real time, in which the meter goes on reading.
    if (is(action, "nap")) {
      sleep(1);
      poll(NULL, 0, 300);
    }
    if (is(action, "wait")) {
      puts("waiting");
      fflush(stdout);
      getchar();
    }
  }
}
