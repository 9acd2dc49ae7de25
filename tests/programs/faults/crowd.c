// crowd OBJECTS SITES: holds that many tensors, from that many stacks, by calling the function that PyTorch would.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct Device {
  int8_t type, index;
};
static void (*report)(uintptr_t address, int64_t change, size_t allocated, size_t reserved, struct Device device);

// Each bit of `site` chooses one of two calls.
static __attribute__((noinline)) void allocate(long object, long site) {
  if (site == 0) {
    report(512 * (object + 1), 512, 0, 0, (struct Device){1, 0});
  } else if (site % 2 == 0) {  // NOLINT(bugprone-branch-clone): two call sites
    allocate(object, site / 2);
    __asm__ volatile("# even");
  } else {
    allocate(object, site / 2);
    __asm__ volatile("# odd");
  }
}

int main(int count, char** arguments) {
  report = dlsym(RTLD_DEFAULT, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
  if (count != 3 || report == NULL) return 2;
  const long objects = atol(arguments[1]), sites = atol(arguments[2]);
  for (long object = 0; object < objects; object++) allocate(object, object % sites);
  puts("done");
}
