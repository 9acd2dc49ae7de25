// Calls the loader from inside a library. KEEP prevents a tail call, which would hide the caller.
#include "../check.h"

int plugin_value(void) { return 100; }

void* plugin_dlsym(void* handle, const char* name) {
  void* found = dlsym(handle, name);
  KEEP(found);
  return found;
}

void* plugin_dlopen(const char* name) {
  void* handle = dlopen(name, RTLD_NOW);
  KEEP(handle);
  return handle;
}
