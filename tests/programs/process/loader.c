// loader LIBRARY plain|deepbind|dlmopen|idle: loads libcuda_loop in that way, and leaks through it unless idle.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const char* way = arguments[2];
  const int flags = RTLD_NOW | (strcmp(way, "deepbind") == 0 ? RTLD_DEEPBIND : 0);
  void* library = strcmp(way, "dlmopen") == 0 ? dlmopen(LM_ID_NEWLM, arguments[1], flags) : dlopen(arguments[1], flags);
  if (!library) return 1;
  void (*run_loop)(int, int) = dlsym(library, "run_loop");
  if (strcmp(way, "idle") != 0) run_loop(60, 1);
}
