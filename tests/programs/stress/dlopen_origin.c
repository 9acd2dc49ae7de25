// dlopen searches its caller's RUNPATH and expands $ORIGIN to its caller's directory. A wrapper
// that becomes the caller loses both.
#include "check.h"

static int value_of(void* handle) {
  CHECK(handle);
  int (*value)(void) = dlsym(handle, "plugin_value");
  CHECK(value);
  return value();
}

int main(void) {
  CHECK(value_of(dlopen("libvalue3.so", RTLD_NOW)) == 3);  // this program's RUNPATH: $ORIGIN/of_program
  CHECK(value_of(dlopen("$ORIGIN/libvalue2.so", RTLD_NOW)) == 2);
  CHECK(!dlopen("libvalue4.so", RTLD_NOW));
  void* plugin = dlopen(beside_self("liblookup.so"), RTLD_NOW);
  CHECK(plugin);
  void* (*from_plugin)(const char*) = dlsym(plugin, "plugin_dlopen");
  CHECK(from_plugin && value_of(from_plugin("libvalue4.so")) == 4);  // the plugin's RUNPATH: $ORIGIN/of_plugin
  plant_leak();
  puts("search paths ok");
}
