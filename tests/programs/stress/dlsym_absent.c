// Programs probe for a GPU library by looking up one of its symbols. With none loaded, a tracer
// that exports hooks must not turn "absent" into "present".
#include "check.h"

int main(void) {
  const char* names[] = {"cuInit",           "cuMemAlloc_v2", "cuGetProcAddress_v2", "eglGetProcAddress",
                         "eglCreateContext", "glGenTextures"};
  void *libc = dlopen("libc.so.6", RTLD_NOW), *program = dlopen(NULL, RTLD_NOW);
  CHECK(libc && program);
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    CHECK(!dlsym(libc, names[i]) && dlerror());
    CHECK(!dlsym(RTLD_DEFAULT, names[i]) && dlerror());
    CHECK(!dlsym(program, names[i]) && dlerror());
  }
  CHECK(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) && !dlopen("libEGL.so.1", RTLD_NOW | RTLD_NOLOAD));
  plant_leak();
  puts("no GPU symbols");
}
