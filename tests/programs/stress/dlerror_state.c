// A tracer's own loader calls must neither leave an error for dlerror nor erase the program's.
#include "check.h"

static void* body(void* arg) {
  CHECK(!dlerror());
  churn(8);
  CHECK(!dlerror());
  CHECK(!dlsym(RTLD_DEFAULT, "stress_no_such_symbol"));
  churn(8);
  join(start(churn_thread, NULL));
  const char* error = dlerror();
  CHECK(error);
  churn(8);  // the text stays valid until the program's next loader call
  CHECK(strstr(error, "stress_no_such_symbol") && !dlerror());
  CHECK(!dlopen("libstress_missing.so", RTLD_NOW));
  churn(8);
  CHECK((error = dlerror()) && strstr(error, "libstress_missing.so"));
  void* plugin = dlopen(beside_self("libvalue1.so"), RTLD_NOW);
  CHECK(plugin && !dlerror());
  CHECK(dlsym(plugin, "plugin_value") && !dlerror());
  CHECK(dlclose(plugin) == 0 && !dlerror());
  return arg;
}

int main(void) {
  body(NULL);
  join(start(body, NULL));
  plant_leak();
  puts("dlerror ok");
}
