// threads_then_quiet WAY SECONDS: starts threads that wait, one after another, and then sleeps.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kThreads = 40, kBuffers = 8, kBufferSize = 1 << 20 };

static pthread_mutex_t closed = PTHREAD_MUTEX_INITIALIZER;

static void* wait_for_close(void* unused) {
  pthread_mutex_lock(&closed);
  pthread_mutex_unlock(&closed);
  return unused;
}

static void answer_request(void) {
  for (int index = 0; index < kBuffers; ++index) {
    char* volatile buffer = malloc(kBufferSize);
    free(buffer);
  }
}

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const char* way = arguments[1];
  const int joins = strcmp(way, "joined_pool") == 0;
  pthread_t threads[kThreads];
  pthread_mutex_lock(&closed);
  for (int index = 0; index < kThreads; ++index) {
    if (joins || strcmp(way, "each_request") == 0) answer_request();
    if (pthread_create(&threads[index], NULL, wait_for_close, NULL) != 0) return 1;  // culprit
    usleep(strcmp(way, "each_tick") == 0 ? 50000 : 5000);
  }
  sleep(strtoul(arguments[2], NULL, 10));
  if (!joins) return 0;
  pthread_mutex_unlock(&closed);
  for (int index = 0; index < kThreads; ++index) pthread_join(threads[index], NULL);
}
