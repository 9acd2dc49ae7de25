// Loses a block each step, from a library that is this file too. For gpuleak and for LeakSanitizer.
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace store {
void* load_mesh(size_t bytes);
}

#ifdef LIBRARY
void* store::load_mesh(size_t bytes) { return std::memset(std::malloc(bytes), 1, bytes); }  // culprit
#else
void draw_frame() { store::load_mesh(1 << 20); }

int main() {
  for (int step = 0; step < 60; ++step) {
    draw_frame();
    usleep(5000);
  }
}
#endif
