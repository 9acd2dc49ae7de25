// RTLD_NEXT and RTLD_DEFAULT depend on who calls dlsym. A wrapper that calls on, rather than
// jumps on, makes the tracer the caller and changes the answers.
#include "check.h"

static int call(void* function) {
  CHECK(function);
  return ((int (*)(void))function)();
}

int main(void) {
  // liblookup.so defines plugin_value as 100 and depends on libvalue1.so, which defines it as 1.
  void* plugin = dlopen(beside_self("liblookup.so"), RTLD_NOW | RTLD_LOCAL);
  CHECK(plugin);
  void* (*from_plugin)(void*, const char*) = dlsym(plugin, "plugin_dlsym");
  CHECK(from_plugin);
  CHECK(call(dlsym(plugin, "plugin_value")) == 100);
  CHECK(call(from_plugin(RTLD_DEFAULT, "plugin_value")) == 100);
  CHECK(call(from_plugin(RTLD_NEXT, "plugin_value")) == 1);
  CHECK(!dlsym(RTLD_DEFAULT, "plugin_value") && !dlsym(RTLD_NEXT, "plugin_value"));
  void* (*next_malloc)(size_t) = dlsym(RTLD_NEXT, "malloc");
  CHECK(next_malloc);
  free(next_malloc(BIG));
  plant_leak();
  puts("scopes ok");
}
