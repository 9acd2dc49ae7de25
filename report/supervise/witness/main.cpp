// Sits in the job's process group with every signal blocked, and tells the launcher which ones it was sent.
//
// Stdin is a socket to the launcher, which first sends the job's pid. Each signal is reported as one byte, its number.
// Any later byte from the launcher is answered with a zero, once all earlier signals have been reported.
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

namespace {

void tell(unsigned char byte) { send(STDIN_FILENO, &byte, 1, MSG_NOSIGNAL); }

}  // namespace

int main() {
  const pid_t launcher = getppid();
  sigset_t all;
  sigfillset(&all);
  const int signals = signalfd(-1, &all, SFD_NONBLOCK);
  pid_t job = 0;
  if (signals < 0 || recv(STDIN_FILENO, &job, sizeof job, MSG_WAITALL) != sizeof job || job <= 0) return 1;

  for (;;) {
    pollfd sources[] = {{STDIN_FILENO, POLLIN}, {signals, POLLIN}};
    if (poll(sources, 2, -1) < 0) continue;
    const bool was_asked = sources[0].revents != 0;
    if (char question = 0; was_asked && read(STDIN_FILENO, &question, 1) <= 0) break;
    for (signalfd_siginfo info{}; read(signals, &info, sizeof info) > 0;)
      if (static_cast<pid_t>(info.ssi_pid) != launcher) tell(info.ssi_signo);
    if (was_asked) tell(0);
  }
  // The launcher was killed. The kernel passes that on too, but not to a job that has changed its user or group.
  kill(job, SIGKILL);
}
