// reload PLUGIN PLUGIN: loads each in turn at one address, and has it leak: 1,000 bytes from the first, 2,000 from the
// second.
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char** arguments) {
  CUcontext context;
  if (count != 3 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 2;
  void* previous = NULL;
  int reuses = 0;
  for (int step = 0; step < 100; step++) {
    void* plugin = dlopen(arguments[1 + step % 2], RTLD_NOW);
    int (*leak)(size_t) = plugin != NULL ? dlsym(plugin, "leak") : NULL;
    if (leak == NULL || !leak(1000 * (1 + step % 2))) return 1;
    reuses += previous == (void*)leak;
    previous = (void*)leak;
    dlclose(plugin);
    usleep(2000);
  }
  printf("%d\n", reuses);
}
