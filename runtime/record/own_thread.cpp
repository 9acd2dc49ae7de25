#include "runtime/record/own_thread.h"

#include <pthread.h>

#include <csignal>

#include "runtime/process/module.h"

namespace gpuleak {

bool start_own_thread(void* (*run)(void*)) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  // The first in the global scope, since a sanitizer in the program must know of every thread that calls malloc.
  const auto create = reinterpret_cast<decltype(&pthread_create)>(program_module().find_symbol("pthread_create"));
  pthread_t thread;
  const bool started = (create != nullptr ? create : pthread_create)(&thread, &attributes, run, nullptr) == 0;
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started;
}

}  // namespace gpuleak
