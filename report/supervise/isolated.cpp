#include "report/supervise/isolated.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "report/model/words.h"

namespace gpuleak {

int run_isolated(const char* what, const std::function<int()>& work) {
  std::signal(SIGCHLD, SIG_DFL);
  std::fflush(nullptr);
  const pid_t parent = getpid(), child = fork();
  if (child < 0) return work();  // the job may have used up the limit on processes
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const int result = getppid() == parent ? work() : 0;
    std::fflush(nullptr);
    _exit(result);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) throw UserError("{} was ended by a signal: {}", what, strsignal(WTERMSIG(status)));
  return WEXITSTATUS(status);
}

}  // namespace gpuleak
