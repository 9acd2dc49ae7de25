// counts_signals [own_group] [no_death_signal]: prints its pid, and then a line for each signal that it gets, with the
// signal's value. It ends with its input. Many trainers save on the first SIGTERM and abort on the second.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void on_signal(int signal, siginfo_t* info, void* context) {
  (void)context;
  dprintf(STDOUT_FILENO, "%d %d\n", signal, info->si_code == SI_QUEUE ? info->si_value.sival_int : 0);
}

int main(int count, char** arguments) {
  for (int index = 1; index < count; ++index) {
    if (strcmp(arguments[index], "own_group") == 0) setpgid(0, 0);
    if (strcmp(arguments[index], "no_death_signal") == 0) prctl(PR_SET_PDEATHSIG, 0);  // as a change of user does
  }
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
  sigfillset(&action.sa_mask);
  for (int signal = 1; signal <= SIGRTMAX; ++signal)
    if (signal != SIGTSTP && signal != SIGCONT) sigaction(signal, &action, NULL);
  dprintf(STDOUT_FILENO, "%d\n", getpid());
  for (char line[64]; fgets(line, sizeof line, stdin) != NULL;) dprintf(STDOUT_FILENO, "read %s", line);
}
