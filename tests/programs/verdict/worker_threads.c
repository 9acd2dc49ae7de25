// A library that allocates its results on a thread of its own, as XLA and OpenMP do.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

static sem_t asked, answered;
static size_t wanted;
static void* result;

static void* work(void* unused) {
  while (sem_wait(&asked) == 0) {
    result = memset(malloc(wanted), 1, wanted);
    sem_post(&answered);
  }
  return unused;
}

void start(void) {
  pthread_t thread;
  sem_init(&asked, 0, 0);
  sem_init(&answered, 0, 0);
  pthread_create(&thread, NULL, work, NULL);
}

void* compute(size_t size) {
  void* volatile arguments = malloc(64 << 10);
  wanted = size;
  sem_post(&asked);
  sem_wait(&answered);
  free(arguments);
  return result;
}
