// Things that a program may do while the meter's thread, which it does not know of, is inside NVML.
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "scenario.h"

namespace {

void require(bool condition, const char* claim) {
  if (!condition) give_up("untrue", claim);
}

void work(int steps) {
  use_device(0);
  for (int step = 0; step < steps; ++step) {
    CUdeviceptr memory = 0;
    ok(cuMemAlloc_v2(&memory, kMiB));
    usleep(4000);
    ok(cuMemFree_v2(memory));
  }
}

void forks() {
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    if (child == 0) std::exit(0);
    int status = -1;
    require(waitpid(child, &status, 0) == child && status == 0, "the child exits with 0");
    work(1);
  }
}

void closes_descriptors() {
  closefrom(3);
  const int file = open(".", O_TMPFILE | O_RDWR, 0600);
  work(40);
  struct stat status {};
  require(file == 3 && fstat(file, &status) == 0 && status.st_size == 0, "the program's file is untouched");
}

void exits_from_a_thread() {
  std::thread([] { std::exit(0); }).join();
}

void outlives_main_thread() {
  std::thread([] { work(20); }).detach();
  pthread_exit(nullptr);
}

// A thread that left this signal unblocked would take it, and the process would die.
void waits_for_a_signal() {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
  kill(getpid(), SIGUSR1);
  work(10);
  require(sigwaitinfo(&wanted, nullptr) == SIGUSR1, "the signal is still pending");
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> hazards{{"fork", forks},
                                                  {"closefrom", closes_descriptors},
                                                  {"exit", exits_from_a_thread},
                                                  {"pthread_exit", outlives_main_thread},
                                                  {"sigwait", waits_for_a_signal}};
  const Settings settings(count, arguments, {{"hazard", ""}});
  work(50);
  hazards.at(settings.text("hazard"))();
}
