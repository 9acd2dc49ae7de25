// threads WAY: starts a thread every step, and deals with it in that way.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <threads.h>
#include <unistd.h>

enum { kSteps = 60, kPoolSize = 8 };

static const char* way;
static int is(const char* name) { return strcmp(way, name) == 0; }
static int lasts(void) { return is("never_ending") || is("pool") || is("lazy_pool"); }

static void* work(void* unused) {
  pthread_setname_np(pthread_self(), "worker");
  if (is("self_detached")) pthread_detach(pthread_self());
  if (lasts()) pause();
  return unused;
}

static int work_c11(void* unused) { return work(unused) != NULL; }

static void start_posix(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (is("born_detached")) pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread;
  if (pthread_create(&thread, &attributes, work, NULL) != 0) _exit(1);  // posix
  pthread_attr_destroy(&attributes);
  if (is("joined")) pthread_join(thread, NULL);
  if (is("detached")) pthread_detach(thread);
  while (is("tryjoined") && pthread_tryjoin_np(thread, NULL) != 0) usleep(100);
}

static void start_c11(void) {
  thrd_t thread;
  if (thrd_create(&thread, work_c11, NULL) != thrd_success) _exit(1);  // c11
  if (is("c11_joined")) thrd_join(thread, NULL);
  if (is("c11_detached")) thrd_detach(thread);
}

// The folder has a link for each thread, and an emulator has threads of its own.
static nlink_t task_links(void) {
  struct stat tasks;
  return stat("/proc/self/task", &tasks) == 0 ? tasks.st_nlink : 0;
}

int main(int count, char** arguments) {
  way = arguments[count - 1];
  const nlink_t alone = task_links();
  for (int index = 0; is("pool") && index < 4 * kPoolSize; ++index) start_posix();
  for (int step = 0; step < kSteps; ++step, usleep(5000)) {
    if (is("pool") || (is("lazy_pool") && step >= kPoolSize)) continue;
    (strncmp(way, "c11", 3) == 0 ? start_c11 : start_posix)();
    // On a busy machine threads that are about to end would pile up.
    while (!lasts() && task_links() > alone) sched_yield();
  }
}
