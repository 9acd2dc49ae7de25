// loader_is_busy parked|reopening LIBRARY: another thread is parked inside dl_iterate_phdr, or keeps opening and
// closing a library that is loaded already. Neither is in the way of what the main thread and its children do.
#include "common.h"
// After common.h, which asks for GNU's extensions.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>

static sem_t parked;

static int stay(struct dl_phdr_info* module, size_t size, void* unused) {
  sem_post(&parked);
  for (;;) pause();
  return 0;
}

static void* park(void* unused) {
  dl_iterate_phdr(stay, NULL);
  return unused;
}

static void* reopen(void* unused) {
  sem_post(&parked);
  for (;;) dlclose(dlopen("libc.so.6", RTLD_NOW));
  return unused;
}

static void* nothing(void* unused) { return unused; }

static void use_every_hook(void) {
  pthread_t thread;
  MUST(dlsym(RTLD_DEFAULT, "puts") && !dlsym(RTLD_DEFAULT, "glClear"));
  MUST(!munmap(map_anonymous(MIB), MIB) && !dlclose(dlopen("libc.so.6", RTLD_NOW)));
  free(touched(aligned_alloc(64, 8 * MIB), 64));
  MUST(!pthread_create(&thread, NULL, nothing, NULL) && !pthread_join(thread, NULL));
}

int main(int argc, char** argv) {
  const int is_parked = has_word(argc, argv, "parked");
  pthread_t thread;
  MUST(argc == 3 && !sem_init(&parked, 0, 0) && !pthread_create(&thread, NULL, is_parked ? park : reopen, NULL));
  sem_wait(&parked);
  for (int round = 0; round < 100; round++) {
    use_every_hook();
    if (fork() == 0) {
      use_every_hook();
      MUST(is_parked || dlopen(argv[2], RTLD_NOW));
      exit(0);
    }
    int status = 0;
    MUST(wait(&status) > 0 && status == 0);
  }
}
