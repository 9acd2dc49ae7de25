// Allocation and thread creation before the tracer's constructor has run (a linked library is
// initialised before a preloaded one), and inside dlopen and dlclose.
#include "check.h"

static void* earliest;
static void before_libraries(void) { earliest = malloc(BIG); }
__attribute__((section(".preinit_array"), used)) static void (*const preinit)(void) = before_libraries;

int main(void) {
  CHECK(earliest);
  free(earliest);
  void* plugin = dlopen(beside_self("libloaded.so"), RTLD_NOW);
  CHECK(plugin && dlclose(plugin) == 0);
  plant_leak();
  puts("main");
}
